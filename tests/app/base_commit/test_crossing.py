"""What one commit leaves outside git must not reach the other."""

import pytest

from tests.helpers.shop import GOOD, HARMFUL, UNUSABLE, against_head, shop

pytestmark = pytest.mark.long

CACHED = """
import os, pathlib
import logic
def answer(text):
    path = pathlib.Path(os.environ["ANSWERS"], text)
    if not path.exists():
        path.write_text(logic.answer(text))
    return path.read_text()
"""


def test_a_cache_outside_the_repository_does_not_carry_answers_across(project, tmp_path_factory):
    project.env["ANSWERS"] = str(tmp_path_factory.mktemp("answers"))
    shop(project, CACHED).write("logic.py", GOOD)
    project.commit()
    project.write("logic.py", HARMFUL)
    against_head(project).exits(3, UNUSABLE, "answers")


def test_a_binary_file_that_nobody_has_ignored_yet_is_no_part_of_the_change(project):
    shop(
        project,
        "import os\ndef answer(text):\n    return text if text == 'c0' or read() else 'no'\n"
        "def read():\n    return os.path.exists('index.bin') and open('index.bin', 'rb').read()[1]\n",
    )
    project.commit()
    (project.path / "index.bin").write_bytes(b"\0\0")
    against_head(project).exits(3, UNUSABLE, "`index.bin`")


def test_nor_does_the_base_get_the_changes_answers_from_it(project, tmp_path_factory):
    project.env["ANSWERS"] = str(tmp_path_factory.mktemp("before"))
    shop(project, CACHED).write("logic.py", GOOD)
    project.commit()
    project.run(out="../main").exits(0)
    project.env["ANSWERS"] = str(tmp_path_factory.mktemp("now"))
    project.write("logic.py", HARMFUL)
    against_head(project, "--baseline", "../main").exits(1, "which the change's run has written")


def test_a_nameless_temporary_file_does_not_make_its_folder_the_bases(project, tmp_path_factory):
    (folder := tmp_path_factory.mktemp("outside")).joinpath("settings.txt").write_text("")
    app = f"""
        import tempfile
        import logic
        def answer(text):
            tempfile.TemporaryFile(dir={str(folder)!r}).close()
            return logic.answer(text) + open({str(folder / "settings.txt")!r}).read()
    """
    shop(project, app).write("logic.py", GOOD)
    project.commit()
    project.write("logic.py", GOOD + "# A comment.\n")
    against_head(project).exits(0, "quality held")
