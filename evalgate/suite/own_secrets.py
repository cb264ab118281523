"""Learns the secrets that a target gets by other ways than the environment."""

from pathlib import Path

from evalgate.targets.base import TargetSettings
from evalgate.util.redaction import add_named_secrets
from evalgate.util.variables import env_files, variables_in


def learn_secrets(root: Path, target: TargetSettings | None) -> None:
    """Learns those in `target.env`, and in .env files from here upwards. Call it before any is quoted."""
    if target:
        add_named_secrets({name: value for name, value in target.env.items() if "${" not in value})
    for path in env_files(*(target.env_folders(root) if target else [root])):
        add_named_secrets(variables_in(path))
