import pytest

from evalgate.core.check import figure
from evalgate.core.stats import RunStats, add_dollars


@pytest.mark.parametrize(("count", "p95"), [(1, 1), (10, 10), (20, 19), (21, 20), (100, 95)])
def test_p95_is_the_nearest_rank(count, p95):
    assert RunStats(latencies={f"c{n}": [n] for n in range(count, 0, -1)}).latency_p95 == p95


def test_one_unknown_price_makes_the_sum_unknown():
    assert (add_dollars([0.1, 0.2]), add_dollars([0.1, None]), add_dollars([])) == (0.3, None, 0)


def test_a_figure_has_the_digits_that_tell_it_from_its_limit():
    assert [figure(0.79996, beside=limit) for limit in (0.5, 0.8)] == ["0.800", "0.79996"]
    assert [figure(0.005, unit) for unit in ("share", "dollars")] == ["0.5%", "$0.0050"]
