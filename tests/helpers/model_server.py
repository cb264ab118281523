"""A stand-in for OpenAI, Anthropic and Gemini. `answer` turns a call into text, a Says, or any Response."""

import itertools
import json
import re
import time
from dataclasses import dataclass, field

from tests.helpers.server import Response, Server

KEY = "test-key-0123456789abcdef"
EXCHANGED_TOKEN = "exchanged-token-0123456789"
TOKENS_IN, TOKENS_OUT = 100, 10


@dataclass
class Says:
    text: str | None = None
    calls: list = field(default_factory=list)  # Of (name, arguments).
    finish: str | None = None


class Call:
    def __init__(self, request):
        self.request, self.body = request, request.body
        said = self.body.get("messages") or self.body.get("input")
        said = said or [{"role": each["role"], "content": each["parts"]} for each in self.body["contents"]]
        self.messages = said if isinstance(said, list) else [{"role": "user", "content": said}]
        self.prompt = next(m["content"] for m in reversed(self.messages) if m.get("role") == "user")
        if isinstance(self.prompt, list):
            self.parts, self.prompt = self.prompt, "".join(part.get("text", "") for part in self.prompt)
        graded = re.search(r"<output-(\w+)>\n(.*)\n</output-\1>", str(self.prompt), re.DOTALL)
        self.graded = graded and graded[2]

    def verdict(self, grade, rationale="Because."):
        criteria = re.findall(r'"([^"]+)": GRADE', self.prompt)
        return json.dumps({"rationale": rationale, "scores": dict.fromkeys(criteria, grade)})

    @property
    def top_grade(self):
        return int(re.search(r"to (\d+) \(best\)", self.prompt)[1])


def echo_and_approve(call):
    return call.prompt if call.graded is None else call.verdict(call.top_grade)


def error(status, message="No.", headers=None, **fields):
    return Response({"error": {"message": message, **fields}}, status, headers or {})


def in_turn(*answers):
    """Each answer once, then the last one for ever."""
    turns = itertools.chain(answers, itertools.repeat(answers[-1]))
    return lambda call: answer(call) if callable(answer := next(turns)) else answer


def rate_limited(server, per_second, answer=echo_and_approve):
    bucket = {"tokens": per_second, "at": time.monotonic()}

    def limited(call):
        with server.lock:
            now = time.monotonic()
            tokens = min(per_second, bucket["tokens"] + (now - bucket["at"]) * per_second)
            bucket.update(tokens=tokens - (tokens >= 1), at=now)
        return answer(call) if tokens >= 1 else error(429, "Slow down.", {"retry-after": 1})

    return limited


def _events(events):
    lines = (
        f"event: {e['type']}\ndata: {json.dumps(e)}" if "type" in e else f"data: {json.dumps(e)}"
        for e in events
    )
    return Response(("\n\n".join(lines) + "\n\n").encode(), headers={"Content-Type": "text/event-stream"})


def _chat(says, body):
    calls = [
        {
            "index": n,
            "id": f"call_{n}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(given)},
        }
        for n, (name, given) in enumerate(says.calls)
    ]
    message = {"role": "assistant", "content": says.text, **({"tool_calls": calls} if calls else {})}
    finish = says.finish or ("tool_calls" if calls else "stop")
    usage = {
        "prompt_tokens": TOKENS_IN,
        "completion_tokens": TOKENS_OUT,
        "total_tokens": TOKENS_IN + TOKENS_OUT,
    }
    head = {"id": "chat", "object": "chat.completion", "created": 1, "model": body.get("model")}
    if not body.get("stream"):
        return head | {"choices": [{"index": 0, "message": message, "finish_reason": finish}], "usage": usage}
    first = head | {"choices": [{"index": 0, "delta": message}]}
    return _events(
        [first, head | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage}]
    )


def _message(says, body):
    blocks = [{"type": "text", "text": says.text}] if says.text else []
    blocks += [
        {"type": "tool_use", "id": f"t{n}-{len(body['messages'])}", "name": c[0], "input": c[1]}
        for n, c in enumerate(says.calls)
    ]
    stop = {"stop_reason": says.finish or ("tool_use" if says.calls else "end_turn"), "stop_sequence": None}
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
    head = {"id": "msg", "type": "message", "role": "assistant", "model": body.get("model"), "usage": usage}
    if not body.get("stream"):
        return head | stop | {"content": blocks}
    events = [{"type": "message_start", "message": head | {"content": []}}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty, delta = (
                {"input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(block["input"])},
            )
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    return _events(
        [*events, {"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    )


def _response(says, body):
    text = {"type": "output_text", "text": says.text, "annotations": []}
    output = [{"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [text]}]
    output = output if says.text is not None else []
    output += [
        {"type": "function_call", "call_id": f"c{len(body['input'])}", "name": n, "arguments": json.dumps(a)}
        for n, a in says.calls
    ]
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT}
    whole = {"id": "r", "object": "response", "model": body["model"], "status": "completed"}
    whole |= {"output": output, "usage": usage}
    items = [
        {"type": "response.output_item.done", "output_index": n, "item": each}
        for n, each in enumerate(output)
    ]
    created = {"type": "response.created", "response": whole | {"output": [], "status": "in_progress"}}
    return (
        _events([created, *items, {"type": "response.completed", "response": whole}])
        if body.get("stream")
        else whole
    )


def _gemini(says, *, is_streamed):
    parts = [{"text": letter} for letter in says.text or ""]
    parts += [{"functionCall": {"name": name, "args": given}} for name, given in says.calls]
    usage = {"promptTokenCount": TOKENS_IN, "candidatesTokenCount": TOKENS_OUT - 4, "thoughtsTokenCount": 4}

    def chunk(parts, **end):
        return {"candidates": [{"content": {"role": "model", "parts": parts}, **end}], "usageMetadata": usage}

    if not is_streamed:
        return chunk(parts, finishReason="STOP")
    return _events([*(chunk([part]) for part in parts[:-1]), chunk(parts[-1:], finishReason="STOP")])


class ModelServer(Server):
    def __init__(self, port=0):
        super().__init__(port=port)
        self.answer = echo_and_approve
        self.variables = {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_BASE_URL": self.url,
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GEMINI_API_KEY": KEY,
            "OPENAI_API_KEY": KEY,
            "ANTHROPIC_API_KEY": KEY,
        }

    def take_calls(self):
        """Those since the last time."""
        taken, self.requests[:] = list(self.requests), []
        return [Call(request) for request in taken]

    def respond(self, request):
        if request.path == "/v1/oauth/token":
            return {"access_token": EXCHANGED_TOKEN, "token_type": "Bearer", "expires_in": 3600}
        if request.path.endswith("/embeddings"):
            data = [{"object": "embedding", "index": 0, "embedding": [0.5, 0.25]}]
            return {
                "object": "list",
                "model": "embedder",
                "data": data,
                "usage": {"prompt_tokens": TOKENS_IN},
            }
        if request.method != "POST":
            return error(404)
        answer = self.answer(Call(request))
        if isinstance(answer, Response):
            return answer
        if "enerateContent" in request.path:
            return _gemini(
                Says(answer) if isinstance(answer, str) else answer, is_streamed="stream" in request.path
            )
        dialect = (
            _chat if "/chat/" in request.path else _response if "/responses" in request.path else _message
        )
        return dialect(Says(answer) if isinstance(answer, str) else answer, request.body)
