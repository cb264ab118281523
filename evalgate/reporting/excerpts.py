"""Shortens two texts so that their differences stay in sight."""

from evalgate.replay.differences import shared_start

GAP = "…"
CONTEXT_LINES = 3
_ANCHOR = 24  # Characters that are looked for in both texts, so that a cut falls at the same place in each.


def _lead_in(shared: str, room: int) -> int:
    """How many characters of the shared text to keep before a difference."""
    nearest = shared[max(0, len(shared) - room) :]
    return len("\n".join(nearest.split("\n")[-CONTEXT_LINES:]))


def _heads(before: str, after: str, room: int) -> tuple[str, str]:
    head = after[:room]
    found = before.find(head[-_ANCHOR:], room // 2, 2 * room)
    return before[: found + len(head[-_ANCHOR:])] if found >= 0 else before[:room], head


def _without_middle(before: str, after: str, length: int) -> tuple[str, str]:
    heads = _heads(before, after, length // 2)
    tails = [tail[::-1] for tail in _heads(before[::-1], after[::-1], length // 4)]
    old, new = (
        f"{head}{GAP}{tail}" if len(head) + len(tail) < len(whole) else whole
        for head, tail, whole in zip(heads, tails, (before, after), strict=True)
    )
    return old, new


def around_difference(before: str, after: str, length: int, max_lines: int | None = None) -> tuple[str, str]:
    """Cuts both texts to about `length` characters, around where they differ."""
    has_many_lines = max_lines and max(before.count("\n"), after.count("\n")) >= max_lines
    if max(len(before), len(after)) <= length and not has_many_lines:
        return before, after
    if before == after:
        return (f"{before[:length]}{GAP}",) * 2 if len(before) > length else (before, after)
    opening = before[: shared_start([before, after])]
    rests = [text[len(opening) :][::-1] for text in (before, after)]
    ending = rests[0][: shared_start(rests)]
    start, spare = (len(shared) - _lead_in(shared, length // 8) for shared in (opening, ending))
    old, new = (
        f"{GAP * bool(start)}{text[start : len(text) - spare]}{GAP * bool(spare)}" for text in (before, after)
    )
    return _without_middle(old, new, length) if max(len(old), len(new)) > length else (old, new)
