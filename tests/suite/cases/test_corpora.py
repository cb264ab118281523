from tests.helpers.project import Project

LISTS_ITS_FOLDER = """
    import os
    def answer(text):
        return f"{text}: {sorted(os.listdir())}"
"""


def test_a_task_gets_its_own_files_and_no_answer(project):
    for name, file in (("task_001", "a.py"), ("task_002", "b.py")):
        project.write(f"corpus/{name}/input", f"Fix {file}\n")
        project.write(f"corpus/{name}/expected", f"Fix {file}: ['{file}']\n")
        project.write(f"corpus/{name}/files/{file}", "pass")
        project.write(f"corpus/{name}/files/.git/HEAD", "secret")
        project.write(f"corpus/{name}/metadata.yml", "tags: [easy]")
    run = project.suite("corpus", LISTS_ITS_FOLDER).run().exits(0)
    assert [result["id"] for result in run.results] == ["task_001", "task_002"]
    assert run.report["by_tag"]["easy"]["passed"] == 2


def test_a_corpus_in_another_repository_is_read_at_its_ref(project, tmp_path):
    corpus = Project(tmp_path / "corpus")
    corpus.write("cases.jsonl", [{"input": "old", "expected": "old"}])
    pinned = corpus.commit()
    corpus.git("tag", "v1")
    corpus.write("cases.jsonl", [{"input": "new", "expected": "new"}])
    corpus.commit()
    for ref in ("v1", pinned):
        run = project.suite({"git": corpus.path.as_uri(), "ref": ref, "path": "cases.jsonl"}).run().exits(0)
        assert (run.report["corpus_commit"], run.result["input"]) == (pinned, "old")
    project.run("--set", "cases.ref=v2").exits(2, "cannot get 'v2'")
