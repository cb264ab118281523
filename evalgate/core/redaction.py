"""Keeps secrets and broken Unicode out of everything that evalgate stores or prints."""

import contextlib
import math
import os
import re
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from urllib.parse import quote, unquote

from evalgate.core.values import Json, as_text, to_json

MASK = "[redacted]"
SHORTEST_SECRET = 8  # Masking anything shorter would garble ordinary words.
# What a throwaway service is given for a password.
_STAND_INS = ("password", "postgres", "changeme", "placeholder")

_SECRET_NAME = re.compile(
    r"(^|[_-])(api_?key|key|token|secret|password|passwd|pat|auth|authorization|cookie|credentials?|sig|signature)"
    r"($|[_-](?!sock|file|path|url|name))",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^/@\s:]*:([^/\s]+)@")
_URL_PARAMETER = re.compile(r"[?&]([\w-]+)=([^&#\s]+)")
_KEY_SHAPES = {
    "sk-": re.compile(r"sk-(?<!\wsk-)(?=[\w-]{0,200}\d)[\w-]{20,}"),
    "gh": re.compile(r"gh[pousr]_[A-Za-z0-9]{30,}"),
}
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


def add_secret(value: str) -> None:
    value, secrets = value.strip(), _secrets.get()
    if len(value) >= SHORTEST_SECRET and value.lower() not in _STAND_INS and value not in secrets:
        spellings = {value, quote(value, safe=""), unquote(value), to_json(value)[1:-1]}
        secrets[:] = sorted({*secrets, *spellings}, key=lambda secret: (-len(secret), secret))


def add_url_secrets(url: str) -> None:
    for password in _URL_PASSWORD.findall(url):
        add_secret(password)
    for name, value in _URL_PARAMETER.findall(url):
        if _SECRET_NAME.search(name):
            add_secret(value)


def add_named_secrets(values: Mapping[str, str]) -> None:
    """Learns the secrets among environment variables or headers."""
    for name, value in values.items():
        if _SECRET_NAME.search(name):
            add_secret(re.sub(r"(?i)^(bearer|basic|token) ", "", value))
        elif "://" in value:
            add_url_secrets(value)


def public_url(url: str) -> str:
    """The URL without the parts that can hold a credential."""
    return re.sub(r"://[^/\s]*@", "://", url).partition("?")[0]


def whole_unicode(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def redact(text: str) -> str:
    if len(text) >= SHORTEST_SECRET:
        for secret in _secrets.get(()):
            text = text.replace(secret, MASK)
        for prefix, shape in _KEY_SHAPES.items():
            if prefix in text:
                text = shape.sub(MASK, text)
    return whole_unicode(text)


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
