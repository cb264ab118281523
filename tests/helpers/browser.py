import asyncio
import contextlib
import json
import os
import subprocess

import aiohttp
from playwright.sync_api import sync_playwright

from tests.helpers.project import wait_until

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@contextlib.contextmanager
def browser_page(chromium, **options):
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=OFFLINE) as browser,
    ):
        yield browser.new_page(**options)


# Whatever Firefox would fetch by itself goes to a closed port on loopback.
FIREFOX_OFFLINE = {
    "network.proxy.type": 1,
    **{f"network.proxy.{scheme}": "127.0.0.1" for scheme in ("http", "ssl")},
    **{f"network.proxy.{scheme}_port": 9 for scheme in ("http", "ssl")},
    **dict.fromkeys(("network.proxy.failover_direct", "network.proxy.allow_bypass"), False),
    "network.dns.disabled": True,
}


class FirefoxPage:
    """Playwright drives only its own build. This has two of its methods, over WebDriver BiDi."""

    def __init__(self, runner, socket):
        self._runner, self._socket = runner, socket
        self._ask("session.new", capabilities={})
        self._context = self._ask("browsingContext.create", type="tab")["context"]

    def _ask(self, method, **params):
        self._runner.run(self._socket.send_json({"id": 1, "method": method, "params": params}))
        reply = self._runner.run(self._socket.receive_json(timeout=60))
        assert reply["type"] == "success", reply
        return reply["result"]

    def goto(self, url):
        self._ask("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, expression):
        expression = f"Promise.resolve({expression}).then(value => JSON.stringify(value ?? null))"
        said = self._ask(
            "script.evaluate", expression=expression, target={"context": self._context}, awaitPromise=True
        )
        assert said["type"] == "success", said
        return json.loads(said["result"]["value"])


@contextlib.contextmanager
def firefox_page(firefox, profile):
    prefs = (
        f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in FIREFOX_OFFLINE.items()
    )
    (profile / "user.js").write_text("\n".join(prefs))
    command = [firefox, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    env, address = os.environ | {"HOME": str(profile)}, profile / "WebDriverBiDiServer.json"

    async def connect():
        client = aiohttp.ClientSession()
        return client, await client.ws_connect(
            f"ws://127.0.0.1:{json.loads(address.read_text())['ws_port']}/session"
        )

    with subprocess.Popen(command, env=env) as process, asyncio.Runner() as runner:
        try:
            wait_until(lambda: address.exists() and address.stat().st_size)
            client, socket = runner.run(connect())
            yield FirefoxPage(runner, socket)
            runner.run(client.close())
        finally:
            process.kill()
