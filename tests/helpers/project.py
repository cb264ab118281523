"""A user's folder, and evalgate run in it."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import yaml

from tests.helpers.program import run_program

REPOSITORY = Path(__file__).parents[2]
ECHO = "def answer(text):\n    return text\n"


@dataclass
class Finished:
    code: int
    stdout: str
    stderr: str
    folder: Path

    @property
    def said(self):
        return self.stdout + self.stderr

    def text(self, name):
        return (self.folder / name).read_text(encoding="utf-8")

    report = property(lambda self: json.loads(self.text("report.json")))
    verdict = property(lambda self: json.loads(self.text("verdict.json")))
    stats = property(lambda self: json.loads(self.text("run.json")))
    summary = property(lambda self: self.text("summary.md"))
    results = property(lambda self: self.report["results"])
    result = property(lambda self: self.results[0])
    statuses = property(lambda self: [result["status"] for result in self.results])
    rules = property(lambda self: [reason["rule"] for reason in self.verdict["reasons"]])

    def __repr__(self):
        return f"exit {self.code}"

    def exits(self, code, *phrases):
        assert self.code == code, self.said
        assert "Traceback (most" not in self.stderr or "Run failed" in self.said, self.said
        assert "A fault in evalgate" not in self.said, self.said
        for phrase in phrases:
            assert phrase in self.said, self.said
        return self


def numbered(total, **fields):
    """Cases whose input is their id, and whose right answer is their input."""
    return [{"id": f"c{n}", "input": f"c{n}", "expected": f"c{n}", **fields} for n in range(total)]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)


class Project:
    def __init__(self, path):
        self.path, self.scratch = path, path.with_name(f"{path.name}-tmp")
        home = path.with_name(f"{path.name}-home")
        for folder in (self.path, self.scratch, home):
            folder.mkdir(parents=True)
        # Nothing is inherited, so that no test can find a key or a real endpoint.
        self.env = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(home),
            "TMPDIR": str(self.scratch),
            # Else macOS is asked for its proxies, which a forked process must not do.
            "no_proxy": "127.0.0.1",
            "LANG": "C.UTF-8",
            "EVALGATE_DEBUG": "1",
            # No cloud's chain of credentials may go on to a metadata address.
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_GCE_CHECK": "true",
            "GCE_METADATA_HOST": "127.0.0.1:9",
            "GCE_METADATA_IP": "127.0.0.1:9",
            "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
            **dict.fromkeys(
                ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "LANGSMITH_ENDPOINT"),
                "http://127.0.0.1:9",
            ),
        }

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return path

    def lines(self, name):
        return (self.path / name).read_text().splitlines() if (self.path / name).exists() else []

    def copy_example(self, name):
        ignore = shutil.ignore_patterns("evalgate-out", ".evalgate")
        shutil.copytree(REPOSITORY / "examples" / name, self.path, ignore=ignore, dirs_exist_ok=True)

    def edit(self, name, old, new):
        text = (self.path / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def suite(self, cases=None, app=ECHO, **settings):
        self.write("app.py", app)
        if not isinstance(cases, str | dict):
            self.write("cases.jsonl", cases or numbered(1))
            cases = "cases.jsonl"
        defaults = {"cases": cases, "target": {"python": "app:answer"}, "scorers": [{"type": "exact_match"}]}
        self.write("eval.yml", yaml.safe_dump(defaults | settings, sort_keys=False))
        return self

    def recorded(self, outputs, cases=None, **settings):
        """A suite of recorded outputs: True is right, False wrong, and a mapping is the row itself."""
        cases = cases or numbered(len(outputs))
        rows = [
            {"id": case["id"]}
            | (out if isinstance(out, dict) else {"output": case["expected"] if out else "no"})
            for case, out in zip(cases, outputs, strict=True)
        ]
        self.write("outputs.jsonl", rows)
        return self.suite(cases, target={"outputs": "outputs.jsonl"}, **settings)

    def evalgate(self, *arguments, out=None):
        arguments = [*map(str, arguments), *(["--out", out] if out else [])]
        ended = run_program("evalgate.cli", arguments, self.path, self.env)
        return Finished(*ended, self.path / (out or "evalgate-out/default"))

    def run(self, *arguments, out=None):
        return self.evalgate("run", *arguments, out=out)

    def start(self, *arguments, **options):
        """As a program of its own, for tests that signal it or limit it."""
        return subprocess.Popen(
            [sys.executable, "-m", "evalgate", *arguments],
            cwd=self.path,
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )

    def finish(self, process, out="evalgate-out/default"):
        stdout, stderr = process.communicate(timeout=150)
        return Finished(process.returncode, stdout, stderr, self.path / out)

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, *arguments]
        return subprocess.check_output(command, cwd=self.path, env=self.env, text=True).strip()

    def commit(self):
        if not (self.path / ".git").exists():
            self.git("init", "--quiet", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", os.urandom(4).hex())
        return self.git("rev-parse", "HEAD")

    def leftovers(self):
        """The processes and temporary folders that runs have left."""

        def is_ours(process):
            try:
                return process.environ().get("EVALGATE_ROOT") == str(self.path.resolve())
            except psutil.Error:
                return False

        return [*filter(is_ours, psutil.process_iter()), *filter(Path.is_dir, self.scratch.iterdir())]
