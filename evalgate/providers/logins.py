"""Where a cloud serves a request, and how the request proves who sends it.

The clouds' own libraries find the credentials. They may block, so they are called in a thread.
"""

import asyncio
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evalgate.providers.dialects.dialect import ModelApi
from evalgate.providers.request import ModelRequest
from evalgate.providers.settings import ProviderSettings
from evalgate.util.errors import EvalgateError, MissingKey, missing_extra
from evalgate.util.phrases import clip
from evalgate.util.redaction import add_secret, redact

AZURE_SCOPE = "https://cognitiveservices.azure.com/.default"
GOOGLE_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_LOCATION = re.compile(r"/locations/([a-z0-9-]+)/")


def _bearer(token: str) -> dict[str, str]:
    add_secret(token)
    return {"authorization": f"Bearer {token}"}


@dataclass
class Login:
    """A login with an API key alone. Subclasses add a cloud's default credentials."""

    api: ModelApi
    settings: ProviderSettings
    base_url: str
    key: str | None

    def root(self, request: ModelRequest) -> str:
        return self.base_url

    def _with_key(self, key: str) -> dict[str, str]:
        return {self.api.key_header: key} if self.api.key_header else _bearer(key)

    def _by_default(self, request: ModelRequest, method: str, url: str, data: bytes) -> dict[str, str]:
        return {}

    async def headers(self, request: ModelRequest, method: str, url: str, data: bytes) -> dict[str, str]:
        if (own := request.api_key) and not self.settings.api_key_env:
            header = self.api.key_header
            return {header: own} if header and not request.is_bearer else _bearer(own)
        if self.key:
            return self._with_key(self.key)
        try:
            return await asyncio.to_thread(self._by_default, request, method, url, data)
        except ImportError:
            raise missing_extra(f"A call to {self.api.name}", self.api.name) from None
        except Exception as error:
            raise MissingKey(
                f"The model at '{self.api.name}' could not be called, since no login was found: "
                f"{clip(redact(' '.join(str(error).split())), 300)}"
            ) from None


class AzureLogin(Login):
    @cached_property
    def _default_token(self) -> Callable[[], str]:
        from azure.identity import DefaultAzureCredential, get_bearer_token_provider

        return get_bearer_token_provider(DefaultAzureCredential(), AZURE_SCOPE)

    def _by_default(self, request: ModelRequest, method: str, url: str, data: bytes) -> dict[str, str]:
        return _bearer(os.environ.get("AZURE_OPENAI_AD_TOKEN") or self._default_token())


class BedrockLogin(Login):
    @cached_property
    def _session(self) -> Any:
        try:
            import botocore.session
        except ImportError:
            raise missing_extra("A call to bedrock", "bedrock") from None
        return botocore.session.Session()

    def _region(self, request: ModelRequest) -> str:
        region = request.region or self.settings.region or os.environ.get("AWS_REGION")
        if not (region := region or self._session.get_config_variable("region")):
            raise EvalgateError(
                "A call to Bedrock has no region. Set AWS_REGION, or providers.bedrock.region."
            )
        return str(region)

    def root(self, request: ModelRequest) -> str:
        return self.base_url or f"https://bedrock-runtime.{self._region(request)}.amazonaws.com"

    def _by_default(self, request: ModelRequest, method: str, url: str, data: bytes) -> dict[str, str]:
        """Signs the request anew: the client's own signature is for the gateway's address."""
        if token := os.environ.get("AWS_BEARER_TOKEN_BEDROCK"):
            return _bearer(token)
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        signed, login = AWSRequest(method, url, dict(request.headers), data), self._session.get_credentials()
        SigV4Auth(login and login.get_frozen_credentials(), "bedrock", self._region(request)).add_auth(signed)
        return {name.lower(): value for name, value in signed.headers.items()}


class VertexLogin(Login):
    @cached_property
    def _credentials(self) -> Any:
        import google.auth

        return google.auth.default([GOOGLE_SCOPE])[0]

    def root(self, request: ModelRequest) -> str:
        location = found[1] if (found := _LOCATION.search(request.path)) else "global"
        hosts = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}
        return self.base_url or f"https://{hosts.get(location, f'{location}-aiplatform')}.googleapis.com"

    def _with_key(self, key: str) -> dict[str, str]:
        return _bearer(key)

    def _by_default(self, request: ModelRequest, method: str, url: str, data: bytes) -> dict[str, str]:
        from google.auth.transport.requests import Request

        headers: dict[str, str] = {}
        self._credentials.before_request(Request(), method, url, headers)
        return headers | _bearer(self._credentials.token)


LOGINS = {"azure": AzureLogin, "bedrock": BedrockLogin, "vertex": VertexLogin}
