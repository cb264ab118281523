"""Makes the two pictures in docs/ anew. Needs chromium and an emoji font.

EVALGATE_TEST_DATA must name the folder with BIG-Bench Hard.
Run it from the repository's root: python -m scripts.pictures
"""

import os
import shutil
import tempfile
from pathlib import Path

from markdown_it import MarkdownIt

from tests.helpers.bbh import bbh_suite
from tests.helpers.browser import browser_page
from tests.helpers.github_server import GitHub, Repository
from tests.helpers.model_server import Call, ModelServer, Says
from tests.helpers.project import REPOSITORY, Project

STYLE = """
body { margin: 0; padding: 4px 20px 12px; font: 14px/1.5 system-ui, sans-serif; color: #1f2328; }
table { border-collapse: collapse; } td, th { border: 1px solid #d1d9e0; padding: 6px 13px; }
code { background: #eff1f3; border-radius: 6px; padding: .2em .4em; font-size: 85%; }
pre { background: #f6f8fa; padding: 12px; } pre code { background: none; padding: 0; }
details { margin: 10px 0; } a { color: #0969da; } ul { margin: 0; }
"""


def comment(project: Project) -> str:
    """The example agent, with a stand-in model that refunds at once when its prompt allows that."""

    def answer(call: Call) -> Says | str:
        done = sum(m["role"] == "tool" for m in call.messages)
        order = next(word.strip(".?,") for word in call.prompt.split() if word[1:2].isdigit())
        is_hasty = "as soon as" in call.messages[0]["content"] and order < "A130"
        steps = ["order_status", "refund_order"][is_hasty:] if "refund" in call.prompt else ["order_status"]
        return Says(calls=[(steps[done], {"order": order})]) if done < len(steps) else f"{order} is handled."

    project.copy_example("agent")
    with GitHub() as github, ModelServer() as model:
        model.answer, project.env = answer, project.env | model.variables
        repository = Repository(project, github)
        repository.push()
        project.edit("agent.py", "only after you have looked it up", "as soon as you are asked to")
        repository.pull_request().exits(1)
        return str(github.comments[0]["body"])


def report(project: Project) -> Path:
    data = Path(os.environ["EVALGATE_TEST_DATA"])
    bbh_suite(project, data, "direct", name="bbh").run(out="direct")
    bbh_suite(project, data, "cot", name="bbh")
    run = project.run("--baseline", "direct", "--set", "gate.tags.*={max_regression: 0.02}", out="cot")
    return Path(run.folder / "report.html")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        body = MarkdownIt("commonmark").enable("table").render(comment(Project(Path(scratch, "comment"))))
        page_file = report(Project(Path(scratch, "report")))
        with browser_page(shutil.which("chromium"), device_scale_factor=1.5) as page:
            page.set_viewport_size({"width": 820, "height": 460})
            page.set_content(f"<style>{STYLE}</style>{body}")
            page.screenshot(path=REPOSITORY / "docs/comment.png", full_page=True)
            page.set_viewport_size({"width": 1200, "height": 940})
            page.goto(page_file.as_uri())
            page.screenshot(path=REPOSITORY / "docs/report.png")


if __name__ == "__main__":
    main()
