import pytest

from tests.helpers.github_server import BOT, FORK, refusal

pytestmark = pytest.mark.long

MARKER = "<!-- evalgate:default -->"
LABEL = "evalgate-accept"


@pytest.fixture(autouse=True)
def _regression(project, repository):
    project.recorded([True] * 4, gate={"max_regression": 0.05})
    repository.push()
    project.recorded([False] + [True] * 3, gate={"max_regression": 0.05})


@pytest.mark.parametrize(
    "author", [BOT, {"login": "our-app[bot]", "type": "Bot"}, {"login": "ci", "type": "User"}]
)
def test_ours_is_found_on_any_page_and_no_one_elses_is_touched(repository, github, author):
    github.author = author
    for user in [{"login": "visitor", "type": "User"}] * 250 + [{"login": "other[bot]", "type": "Bot"}]:
        github.add_comment(f"{MARKER}\nforged", user)
    for _ in range(2):
        repository.pull_request().exits(1)
    assert ["forged" in comment["body"] for comment in github.comments] == [True] * 251 + [False]


def test_two_suites_have_two_comments_and_two_baselines(project, repository, github):
    for name, outputs in (("faq", [True, True]), ("faq-de", [True, False])):
        project.recorded(outputs, name=name, gate={"max_regression": 0})
        repository.push(event="workflow_dispatch" if repository.tips else "push")
    for name in ("faq-de", "faq") * 2:
        project.recorded([True, False], name=name, gate={"max_regression": 0})
        repository.pull_request().exits(1 if name == "faq" else 0)
    assert [c["body"].partition("\n")[0] for c in github.comments] == [
        "<!-- evalgate:faq-de -->",
        "<!-- evalgate:faq -->",
    ]


def test_a_read_only_token_changes_no_verdict(repository, github):
    github.interfere = lambda request, route: request.method != "GET" and refusal(403)
    step = repository.pull_request(repository.open_or_update(repository=FORK)).exits(
        1, "::warning", "could not be posted"
    )
    assert "quality regressed" in step.job_summary


def test_a_502_after_the_comment_was_created_makes_no_duplicate(repository, github):
    github.interfere = lambda request, route: (
        request.method == "POST" and github.add_comment(request.body["body"], BOT) and refusal(502)
    )
    repository.pull_request().exits(1)
    assert len(github.comments) == 1


def test_a_stale_run_leaves_the_comment_alone(project, repository, github):
    old = repository.open_or_update()
    repository.pull_request().exits(1)
    project.recorded([True] * 4, gate={"max_regression": 0.05})
    repository.pull_request(old).exits(0, "A newer run")
    assert "regressed:**" in github.comments[0]["body"]
    assert "❌" in github.comments[0]["body"]


def test_a_broken_configuration_replaces_the_comment(project, repository, github):
    project.recorded([True], name="faq")
    repository.push()
    repository.pull_request().exits(0)
    project.write("eval.yml", "name: faq\ncases: [unclosed\n")
    step = repository.pull_request().exits(2, "::error")
    [comment] = github.comments
    assert "faq: could not run" in comment["body"]
    assert (step.outputs["verdict"], step.outputs["report-dir"]) == ("", "")


@pytest.mark.parametrize("can_comment", [True, False])
def test_the_label_counts_for_the_commit_that_it_was_added_on(repository, github, can_comment):
    def merge_queue():
        group = {"head_ref": "refs/heads/gh-readonly-queue/main/pr-7-abc", "base_ref": "refs/heads/main"}
        sha, group = repository.commit(repository.tips["main"]), group | {"base_sha": repository.tips["main"]}
        return repository.start(
            github.add_run("merge_group", sha, "queue"), sha, "queue", {"merge_group": group}, {}
        )

    github.interfere = lambda request, route: not can_comment and request.method != "GET" and refusal(403)
    repository.pull_request().exits(1, LABEL)
    merge_queue().exits(1)
    assert "was accepted" in repository.pull_request(github.pull, label=LABEL).exits(0).job_summary
    repository.pull_request(github.pull, label="documentation").exits(0)
    merge_queue().exits(0)
    repository.pull_request().exits(1)
    repository.pull_request(github.pull, label="bug").exits(1)
    merge_queue().exits(1)


def test_a_forks_report_is_posted_by_a_second_workflow_that_runs_nothing(project, repository, github):
    fork = repository.pull_request(repository.open_or_update(repository=FORK), comment="false")
    assert not github.comments
    fork.folder.rename(project.path / "download")
    project.suite(target={"command": "touch ran"})
    event = {"workflow_run": fork.run | {"head_repository": {"id": FORK, "owner": {"login": "visitor"}}}}

    def post(**inputs):
        run = github.add_run(
            "workflow_run", repository.tips["main"], "main", path=".github/workflows/comment.yml"
        )
        return repository.start(run, run["head_sha"], "refs/heads/main", event, inputs)

    post(reports="download").exits(1)
    assert "quality regressed" in github.comments[0]["body"]
    github.artifacts.clear()
    project.edit(
        "download/report.json", '"max_regression": 0.05', '"max_regression": 0.05, "min_pass_rate": 0'
    )
    post(reports="download").exits(3, "did not pass")
    project.edit("download/report.json", '"suite": "default"', '"suite": "other"')
    post(reports="download").exits(2, "not of 'default'")
    post().exits(2, "nothing is run")
    assert not (project.path / "ran").exists()


def test_a_rerun_does_not_bring_back_a_label_that_was_removed(project, repository, github):
    pull = repository.open_or_update()
    github.pull, project.env["GITHUB_RUN_ATTEMPT"] = pull | {"labels": []}, "2"
    event = {
        "action": "labeled",
        "label": {"name": LABEL},
        "pull_request": pull | {"labels": [{"name": LABEL}]},
    }
    run = github.add_run("pull_request", pull["head"]["sha"], "feature")
    repository.start(run, pull["merge_commit_sha"], "refs/pull/7/merge", event, {}).exits(1)


def test_a_label_that_a_pull_request_is_opened_with_counts_for_its_first_head(repository, github):
    pull = repository.open_or_update()
    pull["created_at"] = github.now()
    github.add_label(LABEL)
    run = github.add_run("pull_request", pull["head"]["sha"], "feature")
    event = {"action": "opened", "pull_request": pull}
    opened = repository.start(run, pull["merge_commit_sha"], "refs/pull/7/merge", event, {"comment": "false"})
    assert opened.exits(0).verdict["accepted"]
    assert repository.pull_request(pull, comment="false").exits(0).verdict["accepted"]
    repository.pull_request().exits(1)


def test_with_changes_a_plain_pass_starts_no_comment_but_updates_one(project, repository, github):
    worse, gate = (project.path / "outputs.jsonl").read_text(), {"max_regression": 0.05}
    project.recorded([True] * 4, gate=gate)
    assert "quality held" in repository.pull_request(comment="changes").exits(0).job_summary
    assert not github.comments
    project.write("outputs.jsonl", worse)
    repository.pull_request(comment="changes").exits(1)
    project.recorded([True] * 4, gate=gate)
    repository.pull_request(comment="changes")
    assert ["quality held" in comment["body"] for comment in github.comments] == [True]
    github.comments.clear()
    project.recorded([True] * 5, gate=gate)
    repository.pull_request(comment="changes").exits(0)
    assert "1 added" in github.comments[0]["body"]
