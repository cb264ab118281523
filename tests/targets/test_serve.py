import signal

import psutil
import pytest

from tests.helpers.project import numbered, wait_until

SERVICE = """
    import json, os, urllib.request
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    def ask_model(text):
        body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]}).encode()
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
        return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            if text == "die":
                print("out of cheese", flush=True)
                os._exit(7)
            reply = ask_model(text) if os.environ.get("ASKS") else text
            self.send_response(200)
            self.end_headers()
            self.wfile.write(reply.encode())

    with open("pids", "a") as pids:
        print(os.getpid(), file=pids)
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
TARGET = {"http": {"url": "http://127.0.0.1:${PORT}/"}, "serve": {"command": "python app.py"}}


def test_the_server_lives_as_long_as_the_run(project):
    project.suite(numbered(4), SERVICE, target=TARGET).run().exits(0, "4 of 4")
    [pid] = map(int, project.lines("pids"))
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie"


def test_a_server_that_ends_early_shows_its_log(project):
    project.suite(app="raise SystemExit('no database')", target=TARGET).run().exits(
        2, "ended early", "no database"
    )
    project.suite([{"input": "die", "expected": "x"}], SERVICE, target=TARGET).run().exits(2, "out of cheese")


def test_with_record_each_worker_has_a_server_whose_calls_are_replayed(project, model):
    project.suite(numbered(4), SERVICE, target=TARGET | {"record": True, "env": {"ASKS": "1"}}, concurrency=2)
    assert project.run().exits(0, "4 of 4").stats["live_calls"] == 4
    assert len(project.lines("pids")) == 2
    assert project.run().exits(0, "4 of 4").stats["live_calls"] == 0


@pytest.mark.long
@pytest.mark.parametrize("ending", [None, signal.SIGHUP, signal.SIGKILL])
def test_the_server_ends_with_evalgate_and_may_clean_up(project, ending):
    server = f"""
        import http.server, os, signal, time
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                open("asked", "w").close()
                time.sleep({60 if ending else 0})
                self.send_error(400)
        signal.signal(signal.SIGTERM, lambda *_: (time.sleep(0.1), open("cleaned", "w"), os._exit(0)))
        http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
    """
    target = {"serve": {"command": "python app.py; true"}, "http": {"url": "http://127.0.0.1:${PORT}/"}}
    process = project.suite(app=server, target=target).start("run")
    wait_until((project.path / "asked").exists)
    assert not ending or process.send_signal(ending) is None
    project.finish(process)
    wait_until(lambda: not project.leftovers(), 10)
    assert (project.path / "cleaned").exists()
