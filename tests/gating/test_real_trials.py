import pytest

from benchmarks.verdicts import GPT_35, rates, read_systems


@pytest.mark.slow
def test_noise_is_told_from_regressions_on_cruxeval(data):
    systems = read_systems(data)
    old, new = (systems[name] for name in GPT_35)
    harmless, harmful = rates(old, None, 50), rates(old, new, 50)
    assert harmless.blocked <= 0.03 < harmless.blocked_by_one_trial
    assert harmless.trials <= 2
    assert harmful.blocked >= 0.99
