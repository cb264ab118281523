"""A model on loopback, in a process of its own: log-normal latency, and optionally a rate limit."""

import asyncio
import contextlib
import json
import math
import random
import socket
import ssl
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aiohttp import web

from evalgate.replay.proxy.authority import Authority

SIGMA = 0.5


class Model:
    def __init__(self, median: float, per_second: float) -> None:
        self.median, self.per_second = median, per_second
        self.allowance, self.checked = per_second, time.monotonic()
        self.chance = random.Random(0)
        self.counts = {"answered": 0, "refused": 0, "latency": 0.0}

    def admits(self) -> bool:
        now = time.monotonic()
        allowance = min(self.per_second, self.allowance + (now - self.checked) * self.per_second)
        self.allowance, self.checked = allowance - (allowance >= 1), now
        return not self.per_second or allowance >= 1

    async def chat(self, request: web.Request) -> web.Response:
        body = await request.json()
        if not self.admits():
            self.counts["refused"] += 1
            return web.json_response(
                {"error": {"message": "Slow down."}}, status=429, headers={"retry-after": "1"}
            )
        latency = self.median * math.exp(self.chance.gauss(0, SIGMA))
        self.counts["answered"] += 1
        self.counts["latency"] += latency
        await asyncio.sleep(latency)
        message: dict[str, Any] = {"role": "assistant", "content": "It is in Paris."}
        if "response_format" in body:
            message["content"] = json.dumps({"rationale": "Right.", "scores": {"correct": 5}})
        elif "tools" in body:  # How the peer asks for its verdict.
            verdict = json.dumps({"reason": "Right.", "pass": True, "score": 1})
            function = {"name": body["tools"][0]["function"]["name"], "arguments": verdict}
            message |= {
                "content": None,
                "tool_calls": [{"id": "1", "type": "function", "function": function}],
            }
        usage = {"prompt_tokens": 200, "completion_tokens": 20, "total_tokens": 220}
        head = {"id": "1", "object": "chat.completion", "created": 1, "model": body["model"], "usage": usage}
        return web.json_response(
            head | {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
        )

    async def report(self, _: web.Request) -> web.Response:
        return web.json_response(self.counts)


def counts(variables: dict[str, str]) -> dict[str, float]:
    url, unchecked = variables["OPENAI_BASE_URL"] + "/counts", ssl._create_unverified_context()
    with urllib.request.urlopen(url, timeout=30, context=unchecked) as reply:
        return dict(json.load(reply))


@contextlib.contextmanager
def model_server(
    median: float = 0.2, per_second: float = 0, trust: Path | None = None
) -> Iterator[dict[str, str]]:
    """Gives the variables that point a client at it. With `trust`, a file to write, it speaks TLS."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        command = [sys.executable, __file__, str(listener.fileno()), str(median), str(per_second)]
        command += [str(trust)] if trust else []
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as process:
            url = f"{'https://localhost' if trust else 'http://127.0.0.1'}:{listener.getsockname()[1]}/v1"
            variables = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "benchmark"}
            try:
                counts(variables)  # Answers once it is up.
                yield variables | ({"SSL_CERT_FILE": str(trust)} if trust else {})
            finally:
                process.kill()


if __name__ == "__main__":
    model, app = Model(*map(float, sys.argv[2:4])), web.Application(client_max_size=2**27)
    app.add_routes([web.post("/v1/chat/completions", model.chat), web.get("/v1/counts", model.report)])
    tls, listener = None, socket.socket(fileno=int(sys.argv[1]))
    for trust in sys.argv[4:]:
        Path(trust).write_text((authority := Authority(["localhost"])).certificate)
        tls = authority.context_for("localhost")
    web.run_app(app, sock=listener, ssl_context=tls, print=None, access_log=None, backlog=1024)
