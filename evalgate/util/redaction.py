"""Keeps secrets and broken Unicode out of everything that evalgate stores or prints."""

import contextlib
import math
import os
import re
from collections.abc import Iterator, Mapping
from contextvars import ContextVar

from evalgate.util.secret_parts import without_parts
from evalgate.util.secrets import PASSWORD_SHAPES, SHORTEST_SECRET, can_be_masked, secrets_in, spellings
from evalgate.util.values import Json, as_text

MASK = "[redacted]"
# Keys that say by their prefix what they are.
_KEY_SHAPES = {
    "sk-": r"(?=[\w-]{0,200}\d)[\w-]{20,}",
    **dict.fromkeys(("sk_live_", "sk_test_", "rk_live_", "whsec_"), r"[A-Za-z\d]{16,}"),
    "AIza": r"[\w-]{30,40}(?![\w+/-])",
    "xox": r"[a-z]-[A-Za-z\d-]{10,}",
    **dict.fromkeys(("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"[A-Za-z\d]{30,}"),
    **dict.fromkeys(
        ("github_pat_", "glpat-", "lsv2_", "gsk_", "xai-", "tvly-", "pplx-"), r"(?=\D{0,200}\d)[\w-]{20,}"
    ),
    **dict.fromkeys(("npm_", "r8_", "shpat_", "dop_v1_"), r"[A-Za-z\d]{30,}"),
    "hf_": r"[A-Za-z\d]{30,}",
    "ya29.": r"[\w.-]{20,}",
    "hooks.slack.com/": r"\w+/[\w/]{20,}",
    "discord.com/api/webhooks/": r"\d+/[\w-]{20,}",
}
_KEYS = {
    prefix: re.compile(rf"{re.escape(prefix)}(?<![^\W_].{{{len(prefix)}}}){rest}")
    for prefix, rest in _KEY_SHAPES.items()
}
SHORTEST_KEY = 15
_SIGNS = "-_/9zx"  # Each prefix holds one. To look for a character is far quicker than for a prefix.
_SIGN_OF = {prefix: next(sign for sign in _SIGNS if sign in prefix) for prefix in _KEYS}
_KEY_BYTES = bytes(n > 127 or bool(re.fullmatch(r"[\w./-]", chr(n))) for n in range(256))
_SURROGATE = re.compile("[\ud800-\udfff]")

# Those of the run in progress, longest first. Its tasks share the list, since a secret that is learnt
# anywhere must be masked everywhere.
_secrets: ContextVar[list[str]] = ContextVar("secrets")


@contextlib.contextmanager
def keeping_secrets(known: list[str] | None = None) -> Iterator[None]:
    """Masks the environment's secrets, and any that are added, until the block ends."""
    token = _secrets.set([] if known is None else known)
    try:
        if not known:
            add_named_secrets(os.environ)
        yield
    finally:
        _secrets.reset(token)


def add_secret(value: str, name: str = "") -> None:
    value, secrets = value.strip(), _secrets.get()
    if can_be_masked(value, name) and value not in secrets:
        secrets[:] = sorted({*secrets, *spellings(value)}, key=lambda secret: (-len(secret), secret))


def add_named_secrets(values: Mapping[str, str]) -> None:
    """Learns the secrets among environment variables or headers."""
    for name, value in values.items():
        for secret in secrets_in(name, value):
            add_secret(secret, name)


def public_url(url: str) -> str:
    """The URL without the parts that can hold a credential."""
    return re.sub(r"://[^/\s]*@", "://", url).partition("?")[0]


def whole_unicode(text: str) -> str:
    """Joins the halves of a character that a stream has split, and replaces a lone one."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _has_room_for_key(text: str) -> bool:
    """Whether a word is long enough to be a key. Ten times as fast as looking for each prefix."""
    return b"\1" * SHORTEST_KEY in text.encode(errors="replace").translate(_KEY_BYTES)


def redact(text: str) -> str:
    if len(text) >= SHORTEST_SECRET:
        for secret in (secrets := _secrets.get(())):
            text = text.replace(secret, MASK)
        text = without_parts(text, secrets, MASK) if secrets else text
        signs = [sign for sign in _SIGNS if sign in text] if len(text) >= SHORTEST_KEY else []
        for prefix, shape in _KEYS.items() if signs and _has_room_for_key(text) else ():
            if _SIGN_OF[prefix] in signs and prefix in text:
                text = shape.sub(MASK, text)
    return whole_unicode(text)


def redact_error(text: str) -> str:
    """As `redact`, and masks passwords that no variable holds. In an output those are likelier examples."""
    text = redact(text)
    for shape in PASSWORD_SHAPES:
        text = shape.sub(lambda found: found[0][: found.start(1) - found.start()] + MASK, text)
    return text


def holds_secret(text: str) -> bool:
    return MASK in redact(text.replace(MASK, ""))


def redact_json(value: Json) -> Json:
    """A copy that is safe to store, and that any JSON reader accepts."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, dict):
        return {redact(as_text(key)): redact_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return as_text(value)
    return value
