"""How many trials this machine can have in flight."""

import contextlib
import resource

from evalgate.config.suite import Suite
from evalgate.usercode.code import NamedFunction

SPARE_FILES = 48  # For evalgate's own: imports, recordings and the checkpoint.
# A pipe or socket each way, and one that a process or a connection has while it starts.
FILES_PER_PROCESS = 4
MACOS_OPEN_MAX = 10_240  # It may refuse more, although it calls its hard limit infinite.


def most_in_flight(suite: Suite) -> int:
    """What the suite asks for, or fewer if the limit on open files cannot be raised that far."""
    target = suite.target
    own_pools = bool(target.record or suite.in_cleanroom)
    # A function's workers stay between calls. A scorer's program takes the place of the target's.
    functions = {code for code in suite.codes if isinstance(code, NamedFunction)}
    processes = (
        1
        + 2 * own_pools
        + bool(target.setup)
        + len(functions)
        + any(s.codes or s.judged for s in suite.scorers)
    )
    per_trial = FILES_PER_PROCESS * processes
    wanted = SPARE_FILES + per_trial * suite.settings.in_flight
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return suite.settings.in_flight
    most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    for raised in (min(most, MACOS_OPEN_MAX), most):
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, raised), hard))
            soft = max(soft, raised)
    return max(1, (soft - SPARE_FILES) // per_trial)
