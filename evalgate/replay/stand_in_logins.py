"""The clouds' clients fetch credentials before they call. These let them start without a login."""

import contextlib

from evalgate.providers.providers import PLACEHOLDER_KEY
from evalgate.util.redaction import add_secret
from evalgate.util.values import Json, to_json


def google_login(token_url: str) -> str:
    """With this file, they ask the gateway for a token."""
    secrets = dict.fromkeys(("refresh_token", "client_id", "client_secret"), PLACEHOLDER_KEY)
    kind = {"type": "external_account_authorized_user", "audience": "evalgate", "token_url": token_url}
    return to_json(kind | secrets)


def google_token() -> Json:
    return {"access_token": PLACEHOLDER_KEY, "token_type": "Bearer", "expires_in": 3600}


def aws_credentials() -> Json:
    """As a container gets them. Clients ask here last but for the machine's own role, which is passed on."""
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
