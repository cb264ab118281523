"""A case's `turns` and `simulated_user`."""

from evalgate.core.case import spelling
from evalgate.util import limits
from evalgate.util.errors import EvalgateError
from evalgate.util.phrases import clip, suggest
from evalgate.util.values import Json, as_text, is_blank, looks_like_json, parsed

COLUMNS = {"turns": "turns", "simulateduser": "simulated_user"}  # By their spelling.
DEFAULT_TURNS = 10


def _check_keys(given: dict[str, Json], known: tuple[str, ...], what: str, where: str) -> None:
    for key in given.keys() - set(known):
        raise EvalgateError(f"{where}: {what} has the unknown key '{key}'. {suggest(key, known)}")


def _turn(given: Json, number: int, where: str) -> dict[str, Json]:
    if isinstance(given, dict) and given.get("role") == "user":
        rest = {key: value for key, value in given.items() if key not in ("role", "content")}
        given = {"user": given.get("content")} | rest
    turn = given if isinstance(given, dict) else {"user": given}
    if "role" in turn or "assistant" in turn:
        raise EvalgateError(
            f"{where}: turn {number} is not the user's. The target gives the replies; "
            "for a fixed history, make the messages the case's `input`."
        )
    _check_keys(turn, ("user", "scorers", "expected"), f"turn {number}", where)
    if is_blank(turn.get("user")) or isinstance(turn["user"], dict | list):
        raise EvalgateError(f"{where}: turn {number} needs the user's text, as in `user: Hello`.")
    if not isinstance(turn.get("scorers", []), list):
        raise EvalgateError(f"{where}: the `scorers` of turn {number} should be a list.")
    return turn | {"user": as_text(turn["user"])}


def _simulated_user(given: Json, where: str) -> dict[str, Json]:
    user = given if isinstance(given, dict) else {"goal": given}
    _check_keys(user, ("goal", "knows", "max_turns"), "`simulated_user`", where)
    if is_blank(user.get("goal")):
        raise EvalgateError(f"{where}: `simulated_user` needs a `goal`, such as `goal: Get a refund`.")
    most = as_text(user.get("max_turns", DEFAULT_TURNS))
    if not (most.isdecimal() and 1 <= int(most) <= limits.TURNS):
        raise EvalgateError(
            f"{where}: `max_turns` should be a whole number from 1 to {limits.TURNS}, not {most!r}."
        )
    return user | {"max_turns": int(most)}


def _from_cell(value: Json, name: str, where: str) -> Json:
    if looks_like_json(value := parsed(value)):
        raise EvalgateError(f"{where}: `{name}` is not valid JSON: {clip(value, 60)!r}. Use double quotes.")
    return value


def take_conversation(metadata: dict[str, Json], where: str) -> tuple[list[Json], dict[str, Json] | None]:
    """Takes `turns` and `simulated_user` out of the metadata, and validates them."""
    given = {COLUMNS[spelling(key)]: metadata.pop(key) for key in [*metadata] if spelling(key) in COLUMNS}
    turns, user = (_from_cell(given.get(name), name, where) for name in COLUMNS.values())
    turns = [] if is_blank(turns) else turns
    if not isinstance(turns, list) or len(turns) > limits.TURNS:
        raise EvalgateError(
            f'{where}: `turns` should be a list of at most {limits.TURNS}, such as ["Hello", "Thanks"].'
        )
    script = [_turn(turn, number, where) for number, turn in enumerate(turns, 1)]
    return script, None if is_blank(user) else _simulated_user(user, where)


def as_input(turns: list[Json], user: dict[str, Json] | None) -> Json:
    """A conversation's `input`, from which its id is derived and which people are shown."""
    script = [turn["user"] for turn in turns]
    return script if user is None else {"turns": script, "simulated_user": user}


def with_references(turns: list[Json], references: Json) -> tuple[list[Json], Json]:
    """Gives each turn its own reference, as in MT-Bench. Returns the turns, and the last reference apart."""
    each = parsed(references)
    if not (isinstance(each, list) and len(each) == len(turns) > 1):
        return turns, references
    pairs = zip(turns, each[:-1], strict=False)
    earlier = [turn if is_blank(own) else turn | {"reference": own} for turn, own in pairs]
    return [*earlier, turns[-1]], each[-1]
