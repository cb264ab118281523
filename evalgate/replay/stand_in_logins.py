"""Placeholder logins for the clouds' clients, which fetch credentials before they call."""

import contextlib

from evalgate.providers.providers import PLACEHOLDER_KEY
from evalgate.util.redaction import add_secret
from evalgate.util.values import Json, to_json


def google_login(token_url: str) -> str:
    """The content of a credentials file that makes Google's clients ask the gateway for a token."""
    secrets = dict.fromkeys(("refresh_token", "client_id", "client_secret"), PLACEHOLDER_KEY)
    kind = {"type": "external_account_authorized_user", "audience": "evalgate", "token_url": token_url}
    return to_json(kind | secrets)


def google_token() -> Json:
    return {"access_token": PLACEHOLDER_KEY, "token_type": "Bearer", "expires_in": 3600}


def aws_credentials() -> Json:
    """Container credentials: placeholders, or the machine's own role, which clients would have tried next."""
    role: dict[str, str] = {}
    with contextlib.suppress(ImportError):
        from botocore.utils import InstanceMetadataFetcher

        role = InstanceMetadataFetcher().retrieve_iam_role_credentials()
    for name in ("secret_key", "token"):
        add_secret(role.get(name, ""))
    return {
        "AccessKeyId": role.get("access_key", PLACEHOLDER_KEY),
        "SecretAccessKey": role.get("secret_key", PLACEHOLDER_KEY),
        "Token": role.get("token", PLACEHOLDER_KEY),
        "Expiration": role.get("expiry_time", "2100-01-01T00:00:00Z"),
    }
