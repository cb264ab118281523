"""Finds keys and passwords in what people have written."""

import functools
import re
from collections.abc import Iterator

from evalgate.util.secrets import is_ordinary, secrets_in

Span = tuple[int, int]

# Group 1, where there is one, is the secret. The last two are AWS's secret key, and any vendor's token.
_SHAPES = [
    re.compile(each, re.ASCII)
    for each in (
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[^-]++|-(?!----))*+(?:-----END [A-Z ]*-----)?",
        r"\beyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
        r"Bearer ([\w.~+/=-]{16,})",
        r"(?i:authorization): (?:Basic|Token) (\S+)",
        r"""(?<!\S)(?:-u|--user|--proxy-user)[ =]?["']?[^\s:]{1,100}:(?![/\d]+(?!\S))([^\s"']+)""",
        r"""(?<!\S)--(?:http-)?(?:password|token|api-key|secret)[ =]["']?([^\s"'<$-][^\s"']*)""",
        r"\b(?:mysql|sshpass)\b[^\n]{0,200}? -p ?(\S{4,})",
        r"(?<![\w/+])(?=\S{0,39}\d)(?=\S{0,39}[a-z])(?=\S{0,39}[A-Z])[A-Za-z\d/+]{40}(?![\w/+=])",
        r"\b[a-z]{2,8}[_-](?:[a-z\d]{2,6}[_-])?(?=\w{0,30}\d)(?=\w{0,30}[a-z])(?=\w{0,30}[A-Z])[A-Za-z\d]{32,}",
    )
]
# These detectors find what is no secret in prose, or take the rest of the line with it.
_UNFIT = ("Artifactory", "Basic Auth", "Public IP", "Private Key", "JSON Web", "NPM")
_LONG_WORD = re.compile(r"(?<!\S)\S{20,500}+")
_NAMED_VALUE = re.compile(r"""(?<![\w-])([\w-]{1,60}+)["']? ?[:=] ?["']?([^\s"',;&]{6,})""", re.ASCII)
_PASSWORD = (
    r"pass ?(?:word|phrase|code|wort)|passwd|pwd|pin(?: code)?|kennwort|mot de passe|contraseña|senha"
    r"|wachtwoord|пароль|密码|パスワード"
)
_SAID = re.compile(
    rf"(?i)(?<![a-z])(?:(?P<password>{_PASSWORD})|(?:api|access|secret)?[_-]?key|token|secret)"
    r"(?: (?:for|of|on) (?:the |my |our )?[\w.@-]{1,40}(?: (?!is\b|was\b)[a-z]{1,20})?)?"
    r"(?P<link>[*_`]{0,3}(?: ?[:=|]| (?:is|was|ist|lautet|est|es|é|to)\b:?(?: now)?|[是为は]|(?= ))[*_]{0,3})"
    r"""\s{0,3}(?:["'`“‘](?P<quoted>[^"'`”’\n]{4,100})["'`”’]"""
    r"|(?P<bare>[!-~À-ž]{4,200}?)(?=\*{0,2}(?P<end>[.,;!?)]?(?:\s|$)|[^ -ž])))"
)
# What people say of a password, without giving it.
_PREDICATE = re.compile(
    r"(?i)\w+(ed|ing|ly|less|able|ible)|wrong|(in)?correct|(in)?valid|weak|strong|short|long|safe|secure|lost|gone|"
    r"empty|blank|none|null|fine|good|okay|right|reset|secret|private|hidden|stolen|forgotten|same|different|"
    r"unknown|optional|mandatory|necessary|sensitive|here|there|below|above|that|this|what|still|again|now|too|"
    r"broken|change|log-?in|string|falsch|abgelaufen|incorrecta?|\W+|[<\[{$].*"
)


@functools.cache
def _vendors_shapes() -> list[re.Pattern[str]]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    detectors: dict[str, object] = dict(get_mapping_from_secret_type_to_class())
    fit = (each for name, each in detectors.items() if not name.startswith(_UNFIT))
    return [shape for each in fit for shape in getattr(each, "denylist", ())]


def _is_given_away(found: re.Match[str]) -> bool:
    value, is_linked = found["quoted"] or found["bare"], found["link"].strip("*_` ") not in ("", "to")
    has_digit = re.search(r"\d", value)
    if not found["password"]:
        is_long = len(value) >= (12 if is_linked else 20)
        return bool(has_digit) and is_long and not is_ordinary(value) and "://" not in value
    if _PREDICATE.fullmatch(value) and not has_digit:
        return False
    is_odd = re.search(r"\d|[^\w\s'-]\w|[a-z][A-Z]", value)
    if not is_linked:
        return bool(has_digit and re.search("[A-Za-z]", value)) and len(value) >= 6
    return bool(found["quoted"] or is_odd or found["end"] != " ")


def credentials_in(text: str) -> Iterator[Span]:
    for shape in _SHAPES:
        yield from (found.span(shape.groups) for found in shape.finditer(text))
    for word in _LONG_WORD.finditer(text):
        found_in_it = (shape.search(word[0]) for shape in _vendors_shapes())
        yield from ((word.start() + each.start(), word.start() + each.end()) for each in found_in_it if each)
    for found in _NAMED_VALUE.finditer(text):
        if not found[2].isalpha() and found[2] in secrets_in(found[1], found[2]):
            yield found.span(2)
    for found in filter(_is_given_away, _SAID.finditer(text)):
        yield found.span("quoted" if found["quoted"] else "bare")
