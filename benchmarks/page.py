"""How long a large report takes to open."""

import shutil
import statistics
import time

from benchmarks.measuring import Bench, data_folder
from tests.helpers.bbh import bbh_suite
from tests.helpers.browser import browser_page
from tests.helpers.project import Project

PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def measure(bench: Bench) -> None:
    if not (chromium := shutil.which("chromium")):
        print("Left out: chromium is not on the PATH.")
    elif data := data_folder():
        project, times = Project(bench.folder / "project"), []
        bbh_suite(project, data, "direct").run(out="direct")
        report = bbh_suite(project, data, "cot").run("--baseline", "direct").folder / "report.html"
        for _ in range(bench.runs):
            with browser_page(chromium) as page:
                started = time.perf_counter()
                page.goto(report.as_uri())
                page.evaluate(PAINTED)
                times.append(time.perf_counter() - started)
        size = f"{report.stat().st_size / 2**20:.1f} MB"
        bench.hold("A page of 6,511 cases: seconds to open", statistics.median(times), 2, size)
