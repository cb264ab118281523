import pytest

from tests.helpers.project import numbered

NEEDS_ITS_THREAD = """
    import queue, threading
    asked, answered = queue.Queue(), queue.Queue()
    threading.Thread(target=lambda: answered.put(asked.get()), daemon=True).start()
    def answer(text):
        asked.put(text)
        return answered.get(timeout=2)
"""
# Workers that shared the file would share its position too.
NEEDS_ITS_FILE = """
    import os
    file = os.open(__file__, os.O_RDONLY)
    def answer(text):
        return text if os.read(file, 9999) else "another worker has read it"
"""


@pytest.mark.parametrize("app", [NEEDS_ITS_THREAD, NEEDS_ITS_FILE], ids=["thread", "file"])
def test_what_an_import_starts_or_opens_is_not_forked(project, app):
    project.suite(numbered(2), app, target={"python": "app:answer", "isolation": "cleanroom"}, concurrency=1)
    assert project.run().statuses == ["passed"] * 2


def test_half_a_surrogate_pair_goes_to_a_worker_and_comes_back(project):
    app = "def answer(text):\n    return text + ' back' if '\\ud800' in text else 'lost'"
    project.suite(
        [{"id": "a", "input": "lone \ud800", "expected": "back"}], app, scorers=[{"type": "includes"}]
    )
    assert project.run().statuses == ["passed"]


def test_the_setup_of_a_python_target_gets_a_session_for_each_trial(project):
    target = {"python": "app:answer", "setup": "echo $EVALGATE_SESSION >> sessions"}
    project.suite(numbered(2), target=target).run().exits(0)
    assert len(set(project.lines("sessions"))) == 2
