"""Runs evalgate in a process of its own. It is forked from one that has done the slow imports."""

import importlib
import multiprocessing
import os
import sys
import tempfile

PRELOADED = [
    "anthropic",
    "openai",
    "genai_prices",
    "jinja2",
    "evalgate.app.action.main",
    "evalgate.cli",
    "evalgate.app.commands.run",
    "evalgate.replay.gateway",
    "tests.helpers.program",
    "evalgate.app.base_commit.running",
    "evalgate.app.old_cases.running",
    "evalgate.runner.batches",
    "evalgate.suite.pytest_suite",
    "tests.helpers.warm_up",
]
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(PRELOADED)


def _child(module, arguments, cwd, env, stdout, stderr):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    for descriptor, path in ((1, stdout), (2, stderr)):
        os.dup2(os.open(path, os.O_WRONLY), descriptor)
    sys.argv = ["evalgate", *arguments]
    importlib.import_module(module).main()


def run_program(module, arguments, cwd, env, seconds=400):
    with tempfile.NamedTemporaryFile("r") as stdout, tempfile.NamedTemporaryFile("r") as stderr:
        process = _context.Process(
            target=_child, args=(module, arguments, cwd, env, stdout.name, stderr.name)
        )
        process.start()
        process.join(seconds)
        if process.is_alive():
            process.kill()
            raise AssertionError(f"It did not end:\n{stdout.read()}{stderr.read()}")
        return process.exitcode, stdout.read(), stderr.read()
