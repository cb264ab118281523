"""The gateway as the target's HTTPS proxy. Every client here goes by the proxy variables."""

import asyncio
import contextlib
import re
import ssl
import threading

import pytest
from aiohttp import web
from genai_prices.data import providers

from evalgate.providers.hosts import USUAL_HOSTS
from evalgate.replay.proxy.authority import Authority
from tests.helpers.agents import PLAIN_AGENT, RECORDED
from tests.helpers.namespace import has_only_loopback, rerun_in_namespace
from tests.helpers.project import numbered
from tests.helpers.server import Response, closed_url
from tests.helpers.shop import LIMIT

pytestmark = pytest.mark.long

KEY = "Zq7targetsOwnKey4x9Lm2Pw"
CLIENT = """
    import json, os, ssl, urllib.error, urllib.request
    def fetch(url, body=None, context=None, **headers):
        request = urllib.request.Request(url, body and json.dumps(body).encode(), headers)
        with urllib.request.urlopen(request, context=context) as reply:
            return reply.read().decode()
    def ask(text, url="https://api.groq.com/openai/v1/chat/completions", **options):
        body = {"model": "llama-3.3-70b-versatile", "messages": [{"role": "user", "content": text}]}
        login = {"Authorization": "Bearer " + os.environ["SHOP_LLM_KEY"]}
        return json.loads(fetch(url, body, **login, **options))["choices"][0]["message"]["content"]
"""


@pytest.fixture
def shop(project, internet):
    project.env["SHOP_LLM_KEY"] = KEY

    def suite(body="return ask(text)", cases=2, record=True, **settings):
        app = CLIENT + "    def answer(text):\n" + "".join(f"        {line}\n" for line in body.split("\n"))
        return project.suite(
            numbered(cases), app, target={"python": "app:answer", "record": record}, **settings
        )

    return suite


def everything_written(project, run):
    paths = (path for name in ("evalgate-out", ".evalgate") for path in (project.path / name).rglob("*"))
    return run.said + "".join(path.read_text() for path in paths if path.is_file())


def test_a_call_is_recorded_priced_and_replayed_by_a_fork(project, internet, shop):
    project.env["OPENAI_API_KEY"] = "evalgates-own-key-123"
    run = shop(cases=8, gate=LIMIT).run(out="main").exits(0, "8 live")
    assert run.stats["spend"] > 0 and run.stats["target_models"] == ["groq/llama-3.3-70b-versatile"]
    sent = internet.requests[0]
    assert (sent.headers["host"], sent.headers["authorization"]) == ("api.groq.com", f"Bearer {KEY}")
    assert "Basic bWU6bWluZQ==" in internet.tunnels[0][1]
    project.env["SHOP_LLM_KEY"] = ""
    project.run().exits(0, "0 live, 8 replayed")  # From the local store.
    (project.path / ".evalgate").rename(project.scratch / "gone")
    project.run("--baseline", "main").exits(0, "0 live, 8 replayed")
    internet.take_calls()
    shop("return ask(text + ' ')", gate=LIMIT).run("--baseline", "main").exits(2, "SHOP_LLM_KEY is not set")
    assert not internet.requests


def test_no_key_or_password_reaches_an_output(project, internet, shop):
    body = "ask(text, 'https://api.groq.com/v1/chat/completions?api_key=Qw8inTheQuery5r')\n"
    body += "open('seen', 'w').write(os.environ['HTTPS_PROXY'])\n"
    body += "return [os.environ[name] for name in ('HTTPS_PROXY', 'EVALGATE_PROXY', 'SHOP_LLM_KEY')]"
    written = everything_written(project, shop(body, cases=1).run().exits(1))
    password = project.lines("seen")[0].split(":")[2].partition("@")[0]
    assert internet.requests[0].parameter("api_key") == "Qw8inTheQuery5r"
    assert not any(each in written for each in (KEY, password, "Qw8inTheQuery5r", "PRIVATE KEY"))
    project.edit("app.py", "Qw8inTheQuery5r", "Another8key5r")
    assert project.run().stats["live_calls"] == 0


def test_another_host_is_tunnelled_untouched(project, internet, shop):
    body = f"own = ssl.create_default_context(cafile={str(internet.trust)!r})\n"
    body += "ask(text, 'https://search.example/chat/completions', context=own)\n"
    run = shop(body + "return ask(text, 'https://search.example/chat/completions')").run().exits(0)
    assert (run.stats["live_calls"], len(internet.requests)) == (0, 4)
    assert (
        shop(body + "return text", record={"hosts": ["llm.example"]}).run().exits(0).stats["live_calls"] == 0
    )


def test_own_hosts_and_the_users_no_proxy(project, internet, shop):
    project.env["no_proxy"] = "127.0.0.1,localhost"
    url = f"https://localhost:{internet.port}/v1"
    shop(f"return ask(text, '{url}/chat/completions')", record={"hosts": ["localhost"]}).run().exits(
        0, "2 live"
    )
    own = {"own": {"base_url": url, "api_key_env": "OTHER_KEY", "headers": {"x-ours": "1"}}}
    project.env["OTHER_KEY"] = "evalgates-own-key-123"
    run = shop(f"return ask(text + '', '{url}/chat/completions')", providers=own, cache="off").run().exits(0)
    assert run.stats["target_models"] == ["own/llama-3.3-70b-versatile"] and not internet.tunnels
    assert {(each.headers["authorization"], each.headers.get("x-ours")) for each in internet.requests} == {
        (f"Bearer {KEY}", None)
    }
    assert shop(record={"proxy": False}).run().exits(0).stats["live_calls"] == 0


def test_a_provider_with_a_bad_certificate_is_refused(internet, shop):
    body = "return ask(text, 'https://forged.example/v1/chat/completions')"
    shop(body, record={"hosts": ["forged.example"]}).run().exits(
        2, "certificate of forged.example was refused"
    )
    assert not internet.requests


def test_no_redirect_is_followed(internet, shop):
    internet.answer = lambda call: Response(status=307, headers={"Location": "https://other.example/"})
    shop().run().exits(2, "307")
    assert {each.headers["host"] for each in internet.requests} == {"api.groq.com"}


def test_only_its_password_opens_the_proxy(internet, shop):
    body = """import socket
port = int(os.environ["HTTPS_PROXY"].rpartition(":")[2])
def said(greeting):
    with socket.create_connection(("127.0.0.1", port)) as proxy:
        proxy.sendall(greeting)
        try:
            return proxy.recv(12).decode()
        except ConnectionResetError:
            return ""
wrong = b"Proxy-Authorization: Basic ZXZhbGdhdGU6eA==\\r\\n"
lines = [b"CONNECT api.groq.com:443", b"CONNECT a.example:443", b"GET https://a.example/"]
head = b" HTTP/1.1\\r\\nHost: a\\r\\n"
greetings = [line + head + login + b"\\r\\n" for line in lines for login in (b"", wrong)]
return [*map(said, [*greetings, b"\\x16evalgate x api.groq.com:443 "])]"""
    assert shop(body, cases=1).run().result["output"] == ["HTTP/1.1 407"] * 6 + [""]
    assert not internet.tunnels


@pytest.mark.parametrize(
    ("host", "is_trusted"), [("api.groq.com", True), ("bank.example", False), ("10.0.0.1", False)]
)
def test_its_authority_vouches_only_for_model_hosts(host, is_trusted):
    authority, pipes = Authority(["api.groq.com"]), (ssl.MemoryBIO(), ssl.MemoryBIO())
    context = ssl.create_default_context(cadata=authority.certificate)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    client = context.wrap_bio(*pipes, server_hostname=host)
    server = authority.context_for(host).wrap_bio(*pipes[::-1], server_side=True)
    for side in (client, server):
        with pytest.raises(ssl.SSLWantReadError):
            side.do_handshake()
    with (
        contextlib.nullcontext()
        if is_trusted
        else pytest.raises(ssl.SSLCertVerificationError, match="subtree")
    ):
        client.do_handshake()


def test_a_client_that_refuses_the_certificate_is_tunnelled_and_counted(internet, shop):
    body = f"return ask(text, context=ssl.create_default_context(cafile={str(internet.trust)!r}))"
    run = shop(body, cases=3).run().exits(0, "cost unknown (3 live")
    assert "3 connections to a model's host could not be recorded" in run.summary
    internet.take_calls()
    shop(body, cache="only").run().exits(3)
    assert not internet.requests


def test_other_requests_and_whole_urls_pass(internet, shop):
    internet.respond = lambda request: Response(request.data or b"got", headers={"X-Own": "1"})
    body = """import base64, http.client, urllib.parse
proxy = urllib.parse.urlsplit(os.environ["HTTPS_PROXY"])
login = "Basic " + base64.b64encode(f"{proxy.username}:{proxy.password}".encode()).decode()
plain = http.client.HTTPConnection(proxy.hostname, proxy.port)
plain.request("GET", "https://search.example/a?b=1%202", headers={"Proxy-Authorization": login})
return [fetch("https://api.openai.com/v1/files", {"a": 1}), plain.getresponse().read().decode()]"""
    assert shop(body, cases=1).run().result["output"] == ['{"a": 1}', "got"]
    [sent] = [each for each in internet.requests if each.query]
    assert sent.query == {"b": ["1 2"]} and "proxy-authorization" not in sent.headers


def test_a_host_that_is_down_is_an_outage(project, shop):
    del project.env["HTTPS_PROXY"]
    shop(
        f"return fetch('{closed_url().replace('http://127.0.0.1', 'https://localhost')}')", cases=1, retries=0
    ).run().exits(3)


def test_a_web_socket_passes(project, internet, shop):
    async def echo(request):
        await (connection := web.WebSocketResponse()).prepare(request)
        await connection.send_str(await connection.receive_str())
        return connection

    loop, runner = asyncio.new_event_loop(), web.AppRunner(app := web.Application())
    app.router.add_get("/v1/realtime", echo)
    loop.run_until_complete(runner.setup())
    context = internet.authority.context_for("api.openai.com")
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start())
    internet.port = runner.addresses[0][1]
    threading.Thread(target=loop.run_forever, daemon=True).start()
    body = """import aiohttp, asyncio
async def talk():
    async with aiohttp.ClientSession() as session:
        url, proxy = "wss://api.openai.com/v1/realtime", os.environ["HTTPS_PROXY"]
        async with session.ws_connect(url, proxy=proxy) as connection:
            await connection.send_str(text)
            return await connection.receive_str()
return asyncio.run(talk())"""
    shop(body).run().exits(0)
    loop.call_soon_threadsafe(loop.stop)


@pytest.mark.parametrize("url", ["'https://api.portkey.ai/v1'", "os.environ['OPENAI_BASE_URL']"])
def test_the_targets_headers_arrive_and_only_a_routers_count(project, internet, shop, url):
    def live(**headers):
        body = f"return ask(text, {url} + '/chat/completions', **{headers})"
        return shop(body, cases=1, record={"headers": ["X-Tenant"]}).run().exits(0).stats["live_calls"]

    project.write(project.path.parent / "project-home/.netrc", "default login a password b\n")
    sent = {"x-portkey-config": "pc-1", "helicone-auth": "Bearer Hx7heliconeKey9", "x-request-id": "1"}
    assert live(**sent) == 1 and sent.items() <= internet.requests[0].headers.items()
    assert live(**sent | {"x-request-id": "2", "helicone-auth": "Bearer other-key-1234"}) == 0
    assert (live(**sent | {"x-portkey-config": "pc-2"}), live(**sent | {"x-tenant": "b"})) == (1, 1)


def test_a_key_in_an_env_file_serves_with_its_address(project, internet):
    project.write(".env", f"OPENAI_API_KEY={KEY}\nOPENAI_BASE_URL=https://llm.example/v1\n")
    scorers = [{"type": "correctness", "judge": "openai/j"}]
    project.suite(app=PLAIN_AGENT + "    answer = ask", target=RECORDED, scorers=scorers).run().exits(
        0, "2 live"
    )
    assert {(each.headers["host"], each.headers["authorization"]) for each in internet.requests} == {
        ("llm.example", f"Bearer {KEY}")
    }


def test_node_needs_no_proxy_setting(request, project, internet, program):
    if program("node") and not has_only_loopback():
        rerun_in_namespace(request, {})
        return
    source = """
        import https from "node:https";
        const url = "https://api.deepseek.com/chat/completions";
        const model = "deepseek-chat", method = "POST";
        const body = (content) => JSON.stringify({ model, messages: [{ role: "user", content }] });
        export async function answer(text) {
          await new Promise((done) => https.request(url, { method }, (r) => done(r.resume())).end(body("a")));
          const reply = await fetch(url, { method, body: body(text) });
          return (await reply.json()).choices[0].message.content;
        }
    """
    project.write("app.mjs", source)
    project.suite(numbered(6), target={"node": "app.mjs:answer", "record": True}).run().exits(0, "12 live")
    project.run().exits(0, "0 live, 12 replayed")


def test_the_usual_hosts_are_those_of_the_price_list():
    # Each has a host for every customer or region, or serves more than models.
    others = {"aws", "cloudflare", "cursor", "databricks", "elevenlabs", "modal"}
    urls = [f"https://{host.replace('.', 'my.', host[0] == '.')}/" for host in USUAL_HOSTS]
    for each in (each for each in providers if each.id not in others and "huggingface" not in each.id):
        assert any(re.match(each.api_pattern, url) for url in urls), each.id
