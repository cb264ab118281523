"""Targets that call a model through the gateway, without an SDK."""

RECORDED = {"python": "app:answer", "record": True}
PLAIN_AGENT = """
    import json, os, urllib.error, urllib.request
    BASE = os.environ["OPENAI_BASE_URL"]
    def post(body, url=BASE + "/chat/completions"):
        with urllib.request.urlopen(url, json.dumps(body).encode()) as reply:
            return json.load(reply)["choices"][0]["message"]
    def ask(text, **options):
        return post({"model": "m", "messages": [{"role": "user", "content": text}]}, **options)["content"]
"""
