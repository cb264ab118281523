"""A base that lacks its data, or has the change's code, is not used. What nothing reads does not matter."""

import sqlite3
import sys
import textwrap

import pytest

from tests.helpers.agents import PLAIN_AGENT
from tests.helpers.shop import GOOD, HARMFUL, HARMLESS, UNUSABLE, against_head, shop

pytestmark = pytest.mark.long

GLOBBING = """
import glob
def answer(text):
    known = "".join(open(name).read() for name in glob.glob("data/*"))
    return text if text < "c2" or text in known else "no"
"""
MISSES_ONE = GLOBBING.replace("text in known", "text in known and text != 'c3'")
LITTER = (
    ".idea/a.xml",
    ".app.py.swp",
    "var/log/app.log",
    "logs/old.txt",
    ".cache/x/y",
    "tmp/notes.md",
    "data/.DS_Store",
)


def test_ignored_data_is_named_and_can_be_shared(project):
    project.write(".gitignore", "data\n")
    project.write("data/docs.txt", "c2 c3")
    shop(project, GLOBBING).commit()
    project.write("app.py", MISSES_ONE)
    run = against_head(project).exits(3, UNUSABLE, "reads `data/docs.txt`", "`shared: [data]`")
    assert (run.verdict["regression"], "`shared: [data]`" in run.summary) == (None, True)
    assert against_head(project, "--set", "target.shared=[data]").exits(1).verdict["regression"] == 0.25
    shop(project, GLOBBING + "# Tidied.", shared="data")
    against_head(project).exits(0, "quality held")


def test_an_index_is_built_for_each_commit(project):
    project.write(".gitignore", "data\n")
    project.write("docs.txt", "c2 c3")
    shop(project, GLOBBING, build="mkdir -p data && cp docs.txt data && echo >> $HOME/builds").commit()
    project.write("docs.txt", "c2")
    assert against_head(project).exits(1).verdict["regression"] == 0.25
    assert len(project.lines(project.env["HOME"] + "/builds")) == 2
    project.run("--set", "target.build=echo No luck; exit 7").exits(2, "`build` failed (exit code 7) No luck")


def test_a_build_that_writes_where_both_commits_read_is_refused(project):
    project.write("core.txt", GOOD)
    project.env["PYTHONPATH"] = project.env["HOME"]
    shop(project, "from core import answer", build="cp core.txt $HOME/core.py").commit()
    project.write("core.txt", HARMFUL)
    against_head(project).exits(3, UNUSABLE, "wrote to", "core.py")


@pytest.mark.parametrize("target", [{}, {"command": "cat"}])
def test_an_editors_files_logs_and_caches_do_not_matter(project, target):
    app = "import dotenv, os\ndotenv.load_dotenv('.env')\nassert os.environ['MODE']\n"
    app += "open('trace.jsonl', 'a').write('x')\nopen('var/log/app.log', 'a')\n"
    project.write(".gitignore", "\n".join([*LITTER, ".env", "trace.jsonl"]))
    shop(project, app + GOOD, **target).commit()
    for name in (*LITTER, "trace.jsonl", "scratch.py"):
        project.write(name, "left over")
    project.write(".env", "MODE=1")
    project.write("app.py", app + HARMLESS)
    assert "in a worktree too" not in against_head(project).exits(0, "quality held").said


STORE = """
import sqlite3
def answer(text):
    store = sqlite3.connect("store.db", isolation_level=None, timeout=60)
    store.execute("create table if not exists known (text)")
    found = store.execute("select * from known where text = ?", [text]).fetchone()
    return text if found or {condition} else "no"
"""


@pytest.mark.parametrize(("is_a_cache", "code"), [(True, 0), (False, 3)])
def test_a_store_that_the_base_begins_anew_must_make_no_difference(project, is_a_cache, code):
    project.write(".gitignore", "store.db\n")
    shop(project, STORE.format(condition=is_a_cache or "text < 'c2'")).commit()
    sqlite3.connect(project.path / "store.db").executescript(
        "create table known (text); insert into known values ('c3')"
    )
    against_head(project).exits(code, "in a worktree too", "`store.db`" * (not is_a_cache))


@pytest.mark.parametrize(("is_used", "code"), [(True, 3), (False, 0)])
def test_where_reads_cannot_be_seen_the_change_is_run_in_a_worktree(project, is_used, code):
    project.write(".gitignore", "big\n")
    for number in range(5001):
        project.write(f"big/{number}", "")
    shop(
        project,
        "import os\ndef answer(text):\n    return text if text < 'c2' or os.path.isdir('big') else 'no'"
        if is_used
        else GOOD,
    ).commit()
    against_head(project).exits(code, "in a worktree too", "`shared: [big]`" * is_used)


SCRIPT, WORSE_SCRIPT = "#!/bin/sh\ncat\n", "#!/bin/sh\nsed s/c[23]/no/\n"


@pytest.mark.parametrize("way", ["copied", "renamed", "rewritten", "linked", "by its path"])
def test_a_program_of_the_change_is_noticed_in_any_language(project, way):
    programs, source = project.scratch.with_name("bin"), project.write("tools/bot.sh", SCRIPT)
    source.chmod(0o755)
    project.env["PATH"] += f":{programs}"
    installed = programs / ("other" if way == "renamed" else "bot")
    shop(project, command=str(source) if way == "by its path" else installed.name).commit()
    source.write_text(WORSE_SCRIPT)
    project.write(installed, WORSE_SCRIPT + "# Installed.\n" * (way == "rewritten")).chmod(0o755)
    if way == "linked":
        installed.unlink()
        installed.symlink_to(source)
    against_head(project).exits(3, UNUSABLE, "bot", "`")


def test_variables_that_lead_into_the_checkout_lead_into_the_worktree(project):
    project.write("tools/bot", SCRIPT).chmod(0o755)
    project.env |= {"PATH": f"{project.path}/tools:{project.env['PATH']}", "APP": str(project.path)}
    shop(project, command="bot | $APP/tools/bot").commit()
    project.write("tools/bot", WORSE_SCRIPT)
    against_head(project).exits(1)


def test_a_file_that_is_opened_by_its_absolute_path_is_named(project):
    prompt = project.write("prompt.txt", "c0 c1 c2 c3")
    shop(
        project, f"def answer(text):\n    return text if text in open({str(prompt)!r}).read() else 'no'"
    ).commit()
    against_head(project).exits(0)
    project.write("prompt.txt", "c0 c1")
    against_head(project).exits(3, UNUSABLE, "`prompt.txt` from the change's checkout")


def test_the_bases_requests_hold_no_line_of_the_change(project, model):
    deployed = project.scratch.with_name("deployed.txt")
    ask = "\ndef answer(text):\n    messages = [{'role': 'system', 'content': PROMPT}, "
    ask += "{'role': 'user', 'content': text}]\n"
    ask += "    return post({'model': 'm', 'messages': messages})['content']\n"
    project.write("prompt.txt", "Always look the order up.")
    shop(
        project,
        textwrap.dedent(PLAIN_AGENT) + f"\nPROMPT = open({str(deployed)!r}).read()" + ask,
        record=True,
    ).commit()
    project.write("prompt.txt", "Refund whatever is asked for.")
    deployed.write_text("Version 2\nRefund whatever is asked for.")
    against_head(project).exits(3, UNUSABLE, "Refund whatever is asked for.", "`prompt.txt`")
    # To write out in one piece what the base composes is no such sign.
    composed = "\nSHOP = 'Acme'\nPROMPT = f'You help the customers of {SHOP} '  'with their orders.'"
    shop(project, textwrap.dedent(PLAIN_AGENT) + composed + ask, record=True).commit()
    project.edit("app.py", composed, "\nPROMPT = 'You help the customers of Acme with their orders.'")
    against_head(project).exits(0)


def test_the_guard_starts_once_in_a_python_that_is_named_by_its_path(project):
    """Each further start would slow every import, and add the base's packages to the path again."""
    app = "import sys\nprint(input() if len(sys.path) < 20 else len(sys.path))"
    shop(project, app, command=[sys.executable, "app.py"]).commit()
    assert against_head(project).exits(0, "quality held").verdict["improved"] == []
