"""A small product whose answers come from a file of its own, and changes to that file."""

from tests.helpers.project import numbered

LIMIT = {"max_regression": 0.05}
GOOD = "def answer(text):\n    return text\n"
HARMFUL = "def answer(text):\n    return text if text < 'c2' else 'no'\n"
HARMLESS = "def answer(text):\n    return str(text)\n"
GOOD_JS = "export const answer = (text) => text;\n"
HARMFUL_JS = "export const answer = (text) => (text < 'c2' ? text : 'no');\n"
HARMLESS_JS = "export const answer = (text) => String(text);\n"
UNUSABLE = "could not be used"


def shop(project, app="", **target):
    """Four cases. The target is app.py's `answer`, unless another is given."""
    kind = {} if target.keys() & {"python", "node", "command", "pytest"} else {"python": "app:answer"}
    return project.suite(numbered(4), app, target=kind | target, gate=LIMIT)


def against_head(project, *options):
    return project.run("--base", "HEAD", *options)
