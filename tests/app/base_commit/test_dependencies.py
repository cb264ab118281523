import json

import pytest

from evalgate.app.base_commit.dependencies import NODE_FILES, PYTHON_FILES, EditedDependencies
from evalgate.process.worktrees import Worktree

PROJECT = '[project]\nversion = "{}"\ndescription = "Uses {}"\ndependencies = ["Open_AI>={}", "rich"]'
UV_LOCK = '[[package]]\nname = "open-ai"\nversion = "{}"\n[[package]]\nname = "rich"\nversion = "1"'
NPM_LOCK = '{"packages": {"node_modules/@open/ai": {"version": "%s"}, "node_modules/rich": {"version": "1"}}}'


@pytest.mark.parametrize(
    ("name", "before", "after", "edited"),
    [
        ("requirements.txt", "open-ai==1\nrich", "rich\r\nopen-ai==2", {"open-ai"}),
        ("requirements/dev.in", "open-ai==1\nrich", "\ufeffrich  # via open-ai\n\nopen-ai==1", set()),
        ("pyproject.toml", PROJECT.format(1, "a", 1), PROJECT.format(1, "a", 2), {"open-ai"}),
        ("a/pyproject.toml", PROJECT.format(1, "a", 1), PROJECT.format(2, "rich", 1), set()),
        ("uv.lock", UV_LOCK.format(1), UV_LOCK.format(2), {"open-ai"}),
        ("package-lock.json", NPM_LOCK % 1, NPM_LOCK % 2, {"@open/ai"}),
        ("package.json", json.dumps({"scripts": {"a": "rich"}}), json.dumps({"scripts": {}}), set()),
        ("yarn.lock", 'rich@1:\n  resolution: "rich@1.0"', 'rich@1:\n  resolution: "rich@1.1"', {"rich"}),
        ("notes.txt", "rich", "open-ai", set()),
    ],
)
def test_which_packages_an_edit_is_about(project, name, before, after, edited):
    tree = Worktree(project.path / "new", project.path / "old", project.scratch)
    project.write(f"old/{name}", before)
    path = project.write(f"new/{name}", after)
    named = {
        key for kind in (PYTHON_FILES, NODE_FILES) for key in EditedDependencies.of(kind, [path], tree).files
    }
    assert named & {"open-ai", "@open/ai", "rich"} == edited
