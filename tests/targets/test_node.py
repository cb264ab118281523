"""The `node` target."""

import pytest

from tests.helpers import npm
from tests.helpers.project import numbered
from tests.helpers.server import closed_url


@pytest.fixture
def node(project, program):
    program("node")

    def suite(source, file="app.mjs", cases=None, target=None, **settings):
        project.write(file, source)
        return project.suite(cases, target={"node": f"{file}:answer"} | (target or {}), **settings)

    return suite


@pytest.mark.parametrize(
    ("file", "source"),
    [
        (
            "app.mjs",
            "export async function answer(text) { console.log('{'); process.stdout.write('x'); return text }",
        ),
        ("app.cjs", "module.exports = Object.freeze({ answer: (_, test) => ({ output: test.id }) })"),
        ("app.mjs", "export const answer = (text, options = { tail: '' }) => text + options.tail"),
        ("app.mjs", "export const answer = (_, ctx = {}) => ctx.id"),
        ("app.mjs", "export const answer = (_, { id } = {}) => id"),
        ("app.mjs", "export const answer = (text) => new Response(text)"),
        ("app.mjs", "export const answer = (text) => new Response(text).body"),
        ("app.mjs", "export function* answer(text) { yield* text }"),
        ("app.mjs", "export async function* answer(text) { yield* text }"),
    ],
)
def test_each_kind_of_module(node, file, source):
    assert node(source, file, numbered(5)).run().exits(0).report["passed"] == 5


def test_a_worker_stays_warm_unless_it_is_in_a_cleanroom(project, node):
    source = """
        import fs from "node:fs";
        let calls = 0;
        export const answer = () => `${++calls} ${fs.existsSync("eval.yml")}`;
    """
    outputs = [
        [
            each["output"]
            for each in node(source, cases=numbered(2), target={"isolation": isolation}, concurrency=1)
            .run()
            .results
        ]
        for isolation in ("none", "cleanroom")
    ]
    assert outputs == [["1 true", "2 true"], ["1 false", "1 false"]]
    assert not project.leftovers()


def test_each_failure_costs_one_case(node):
    source = """
        export async function answer(text) {
          if (text === "c0") throw new RangeError("oops");
          if (text === "c1") while (true);
          if (text === "c2") { console.error("Bye."); process.exit(7) }
          if (text === "c3") await new Promise(() => setTimeout(() => { throw new Error("stray") }));
          if (text === "c4") setTimeout(() => Promise.reject(new Error("late")), 20);
          if (text === "c5") await new Promise((done) => setTimeout(done, 100));
          return text;
        }
    """
    errors = [
        each["error"] for each in node(source, cases=numbered(6), timeout=1, concurrency=1).run().results
    ]
    assert errors[0] == "Run failed: RangeError: oops"
    assert "1 s" in errors[1]
    assert errors[2:] == [
        "Run failed: the Node process ended (exit code 7) Bye.",
        "Run failed: Error: stray",
        None,
        None,
    ]


def test_a_refused_connection_is_an_outage(node):
    source = f"let tries = 0; export const answer = (text) => tries++ ? text : fetch('{closed_url()}')"
    assert node(source).run().exits(0).stats["retries"] == 1


def test_fields_and_conversations(node):
    source = """
        class Result {
          constructor(said) { this.said = said; this.self = this }
          get text() { return this.said }
        }
        export const answer = (messages, { turn }) => new Result(`${turn} of ${messages.length}`);
    """
    node(
        source, cases=[{"turns": ["a", "b"], "expected": "2 of 3"}], target={"fields": {"output": "text"}}
    ).run().exits(0)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("export const other = 1", "exports no function answer"),
        ("\nnull.x", "(app.mjs:1)"),
        ("import 'nowhere'", "'nowhere'"),
    ],
)
def test_what_cannot_be_loaded_is_exit_2(node, source, said):
    node(source.strip()).run().exits(2, "app.mjs:answer cannot be loaded", said)


def test_the_container_points_to_the_host_action(project):
    project.env |= {"PATH": str(project.scratch), "EVALGATE_IN_CONTAINER": "1"}
    project.suite(target={"node": "app.mjs:answer"}).run().exits(2, "org/evalgate/host@v1")


def test_a_base_commit_gets_the_packages_and_its_own_workspace(project, node):
    project.write(".gitignore", "node_modules")
    project.write("node_modules/left/index.js", "exports.left = ''")
    project.write("packages/lib/index.js", "exports.right = ''")
    (project.path / "node_modules/@shop").mkdir()
    (project.path / "node_modules/@shop/lib").symlink_to("../../packages/lib")
    source = "exports.answer = (text) => require('left').left + text + require('@shop/lib').right"
    node(source, "app.cjs", gate={"max_regression": 0.05}).commit()
    project.write("packages/lib/index.js", "exports.right = '!'")
    assert project.run("--base", "HEAD").exits(1).verdict["regression"] == 1
    assert (project.path / "node_modules/left/index.js").exists()


@pytest.mark.slow
def test_typescript_with_tsx(project, node):
    npm.installed(project.path, "tsx@4")
    project.write("tail.ts", "export enum Tail { None = '' }")
    node(
        "import { Tail } from './tail';\nexport const answer = (text: string) => text + Tail.None", "app.ts"
    ).run().exits(0)
    node("import { Tail } from './tail.ts';\nexport const answer = (text) => text + Tail.None").run().exits(0)
