import pickle

import psutil

from evalgate.util.spool import Spool


def test_a_large_value_is_on_disk_for_as_long_as_it_is_held():
    before = psutil.Process().num_fds()
    spool, value = Spool(), {"text": "lone \ud800" * 1000}
    small = spool.park("text")
    assert psutil.Process().num_fds() == before
    large = spool.park(value)
    del spool
    sent = pickle.dumps(large)
    assert (large.get(), psutil.Process().num_fds()) == (value, before + 1)
    del large
    assert (small.get(), pickle.loads(sent).get(), psutil.Process().num_fds()) == ("text", value, before)
