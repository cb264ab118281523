"""Where runs are kept on a laptop. The comment names these folders, and `pull` fills them."""

PARENT = "evalgate-out"


def pulled_name(suite: str, pull_request: int | None = None, *, is_baseline: bool = False) -> str:
    parts = [suite, pull_request and f"pr-{pull_request}", is_baseline and "baseline"]
    return "-".join(part for part in parts if isinstance(part, str))
