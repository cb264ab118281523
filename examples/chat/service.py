"""Books tables, remembers each session, and streams its replies. It needs no model and no key."""

import json
import os
import re
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

BOOKINGS: dict[str, dict[str, str]] = defaultdict(dict)


def reply(session: str, text: str) -> str:
    booking = BOOKINGS[session]
    for name, pattern in (("guests", r"\d+"), ("day", r"[A-Z][a-z]+day")):
        if found := re.search(pattern, text):
            booking[name] = found[0]
    if "guests" not in booking:
        return "For how many?"
    return f"Booked: {booking['guests']} on {booking['day']}." if "day" in booking else "On which day?"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for word in re.findall(r"\S+\s*", reply(asked["session"], asked["text"])):
            self.wfile.write(f"data: {json.dumps({'delta': word})}\n\n".encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
