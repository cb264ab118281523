"""A stand-in for Anthropic's API, so that the tutorial needs no key: python toy_model.py [PORT]

It answers with the line of the system prompt that has the most words in common with the question. Asked for
cases, it drafts questions from the words of the line under test.
"""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def words(text: str) -> set[str]:
    return {word[:4] for word in re.findall(r"\w{4,}", text.lower())}


def drafts(line: str) -> str:
    *start, ending = re.split(r" (?=\d|\w+ as )", line.rstrip("."), maxsplit=1)
    openings = ("Tell me more", "Is it so", "What does that mean", "I have read")
    cases = [{"input": f"{each}: {' '.join(start)}…?", "expected": ending} for each in openings]
    return json.dumps({"cases": cases if start else []})


def answer(system: str, question: str) -> str:
    if line := re.search(r"<line-\w+>\n(.*)", question):
        return drafts(line[1])
    return max(system.splitlines() or ["I do not know."], key=lambda line: len(words(line) & words(question)))


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        if not self.path.startswith("/v1/messages"):
            self.send_error(404, "The toy model has only Anthropic's Messages API")
            return
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text = answer(request.get("system", ""), request["messages"][-1]["content"])
        reply = {
            "id": "toy",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": [{"type": "text", "text": text}],
            "stop_reason": "end_turn",
            "usage": {"input_tokens": 0, "output_tokens": 0},
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8700), Model)
    print(
        f"export ANTHROPIC_BASE_URL=http://127.0.0.1:{server.server_port} ANTHROPIC_API_KEY=toy", flush=True
    )
    server.serve_forever()
