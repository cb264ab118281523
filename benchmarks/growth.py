"""Inputs whose time or memory could grow much faster than their size."""

import sys

from benchmarks.measuring import Bench, Sample
from benchmarks.model_server import model_server
from evalgate.util import limits

SECONDS, MEGABYTES = 3, 300
IMAGE_AGENT = """
import json, os, urllib.request

def answer(case):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "iVBORw0K" * 3_300_000}}
    body = json.dumps({"model": "gpt-4o", "messages": [{"role": "user", "content": [image]}]}).encode()
    urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body).read()
    return "done"
"""
STREAMING_SERVICE = """
import http.server, json, os

class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for n in range(2101):
            self.wfile.write(f"data: {json.dumps('words' * n)}\\n\\n".encode())

http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
ANY = [{"type": "regex", "pattern": "."}]


def measure(bench: Bench) -> None:
    def hold(name: str, sample: Sample) -> None:
        bench.hold(f"{name}, seconds", sample.seconds, SECONDS)
        bench.hold(f"{name}, MB", sample.megabytes, MEGABYTES)

    one = [{"id": "a", "input": "a"}]
    with model_server(median=0) as variables:
        for out, options in (("base", ()), ("edited", ("--baseline", "base"))):
            line = " ".join(str(n % (2 + len(options))) for n in range(450))
            bench.write_suite(
                [{"input": n} for n in range(20)], target={"model": "openai/m", "system": line}, scorers=ANY
            )
            sample = bench.evalgate("run", "--out", out, *options, **variables)
        hold("An edit among repeated words", sample)
        record = {"ignore": ["date", "uuid", "timestamp"]}
        bench.write_suite(one, IMAGE_AGENT, target={"python": "app:answer", "record": record}, scorers=ANY)
        hold("A 25 MB image", bench.evalgate("run", **variables))
    bench.write_suite(
        one, "answer = lambda _: 'a' + '\\n' * 200_000 + 'b'", target={"python": "app:answer"}, scorers=ANY
    )
    bench.evalgate("run")
    hold("show, 200,000 line ends", bench.evalgate("show", "a"))
    calls = [{"name": "f", "arguments": {"n": n}} for n in range(2000)]
    app = f"answer = lambda _: {{'output': 'a', 'tool_calls': {calls}}}"
    bench.write_suite(
        one,
        app,
        target={"python": "app:answer"},
        scorers=[{"type": "tool_calls", "calls": calls[-200:], "ordered": True}],
    )
    hold("200 expected calls of 2,000", bench.evalgate("run"))
    http = {"url": "http://127.0.0.1:${PORT}/", "stream": {"take": "last"}}
    bench.write_suite(
        one,
        STREAMING_SERVICE,
        target={"http": http, "serve": {"command": [sys.executable, "app.py"]}},
        scorers=ANY,
    )
    hold("2,100 growing events", bench.evalgate("run"))
    (bench.folder / "out.xml").write_text(
        f'<testsuite><testcase name="a"/>{"<a/>" * limits.UNREAD_ELEMENTS}</testsuite>'
    )
    (bench.folder / "eval.yml").write_text("target: {results: out.xml}")
    hold("The most XML elements", bench.evalgate("run"))
