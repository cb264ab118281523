"""Which values are secrets, and how each may be spelt."""

import base64
import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus, unquote

from evalgate.util.values import to_json

SHORTEST_SECRET = 6
SHORTEST_WORD = 8  # Masking a shorter one would garble ordinary text.
# What a throwaway service is given for a password.
_STAND_INS = re.compile(
    r"password|postgres|changeme|(evalgate-)?placeholder|secret|testing|example|default|assistant"
)

# Such a name holds a secret, whatever its value looks like.
_SURELY_SECRET = re.compile(
    r"(password|passwd|passphrase|secret|[_-]pwd?|(db|ssh|pg)pass|(^|[_-])(pass|pat|dsn|token"
    r"|authorization|cookie|credential)"
    r"|(api|secret|private|access|signing|encryption|license|master|service|app|auth)[_-]?key)s?([_-]?\d+)?"
    r"([_-](prod|production|staging|stage|dev|test|ci|live|old|new))?$",
    re.IGNORECASE,
)
# Such a name may as well hold a setting, as PARTITION_KEY and AUTH_MODE do.
_MAYBE_SECRET = re.compile(
    r"(^|[_-])((api_?)?keys?|tokens?|secrets?|password|passwd|pat|auth|authorization|cookie"
    r"|credentials?|sig|signature)"
    r"($|[_-](?!sock|file|path|url|name))",
    re.IGNORECASE,
)
# The tokens of a model's vocabulary, and their number.
_OF_A_MODEL = re.compile(
    r"(^|[_-])(stop|start|end|eos|eot|bos|pad|sep|unk|cls|mask|special|think\w*|max|min|num)[_-]tokens?$",
    re.IGNORECASE,
)
_WORD = re.compile(r"(?:[A-Z]?[a-z]{1,14}){1,3}|[A-Z]{1,14}|[vV]?\d{1,10}|[a-z]\d|\d[a-z]")
_UNSPEAKABLE = re.compile(r"[b-df-hj-np-tv-xz]{6}|secret(?!ar)|[a-z]{15}", re.IGNORECASE)
URL_PASSWORD = re.compile(r"://[^/@\s:]*:([^/\s]+)(?=@)")
WRITTEN_PASSWORD = re.compile(
    r"""(?i)(?:passw(?:or)?d|\bpwd|\baccountkey|\bsharedaccesskey) ?= ?"""
    r"""("[^"]*"|'[^']*'|\{[^}]*\}|[^;&\n"']{1,100}(?=;)|[^;&\s"']+)"""
)
PASSWORD_SHAPES = (URL_PASSWORD, WRITTEN_PASSWORD)
_URL_TOKEN = re.compile(r"://([^/@\s:]{16,})@")
_URL_PARAMETER = re.compile(r"[?&]([\w-]+)=([^&#\s]+)")


def can_be_masked(value: str, name: str = "") -> bool:
    """Whether a value is long enough to mask, and no placeholder. A password may be shorter than a key."""
    is_mixed = re.search(r"\d", value) and re.search(r"[A-Za-z]", value)
    shortest = SHORTEST_SECRET if is_mixed or re.search("(?i)pass|pw", name) else SHORTEST_WORD
    return len(value) >= shortest and not _STAND_INS.fullmatch(value.lower())


def is_ordinary(value: str) -> bool:
    words = re.split(r"[\s_:./-]+", value.strip("_:./- "))
    are_words = len(words) <= 4 and all(len(word) < 20 and _WORD.fullmatch(word) for word in words)
    return are_words and not _UNSPEAKABLE.search(value)


def secrets_in(name: str, value: str) -> Iterator[str]:
    """The secrets in the value of the variable, header or URL parameter `name`."""
    if _OF_A_MODEL.search(name):
        return
    if "hook" in name.lower() and (path := re.fullmatch(r"https?://[^/]+/(\S+)", value.strip())):
        # Whoever knows a webhook's address can post to it.
        pieces = (path[1], *path[1].split("/"))
        yield from (piece for piece in pieces if len(piece) >= 2 * SHORTEST_WORD and not is_ordinary(piece))
    is_sure = _SURELY_SECRET.search(name)
    if is_sure or _MAYBE_SECRET.search(name):
        value = re.sub(r"(?i)^(bearer|basic|token) ", "", value)
        # It may be a list of keys.
        parts = re.split(r"""[\s,;"\[\]]+""", value)
        parts = [part for part in parts if len(part) >= 2 * SHORTEST_WORD or "," in value]
        yield from [value] if is_sure or not is_ordinary(value) else []
        yield from (part for part in parts if not is_ordinary(part))
    yield from (password.strip("\"'{}") for password in WRITTEN_PASSWORD.findall(value))
    if "://" in value:
        yield from URL_PASSWORD.findall(value)
        yield from (token for token in _URL_TOKEN.findall(value) if not is_ordinary(token))
        for parameter, given in _URL_PARAMETER.findall(value):
            yield from secrets_in(parameter, given) if "://" not in given else ()


def _in_base64(data: bytes) -> Iterator[str]:
    """The data in base64: alone, and at each offset within a longer text such as Basic's `user:password`."""
    yield base64.b64encode(data).decode()
    for offset in range(3):
        encoded = base64.b64encode(bytes(offset) + data).decode()
        yield encoded[(offset * 8 + 5) // 6 : (offset + len(data)) * 8 // 6]


def spellings(secret: str) -> set[str]:
    secret = secret.encode(errors="replace").decode()
    encoded = {*_in_base64(secret.encode())}
    quoted = {quote(secret), quote(secret, safe=""), quote_plus(secret)}
    return {
        secret,
        unquote(secret),
        to_json(secret)[1:-1],
        *quoted,
        *(re.sub("%..", lambda escape: escape[0].lower(), each) for each in quoted),
        *encoded,
        *(each.replace("+", "-").replace("/", "_") for each in encoded),
    }
