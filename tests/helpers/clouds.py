"""Stand-ins for Azure OpenAI, Bedrock and Vertex. Each refuses what its cloud would refuse."""

import base64
import hashlib
import hmac
import json
import re
import zlib
from dataclasses import replace
from urllib.parse import quote

from tests.helpers.model_server import TOKENS_IN, TOKENS_OUT, Call, ModelServer, error
from tests.helpers.server import Response

AWS_KEY, AWS_SECRET, REGION = "AKIATESTONLY00000000", "aws-secret-0123456789abcdef", "eu-west-1"
AZURE_KEY, AZURE_TOKEN, GOOGLE_TOKEN = (
    "azure-key-0123456789",
    "azure-token-0123456789",
    "google-token-0123456789",
)


def _signature(request, signed, scope):
    """Signature Version 4, without botocore."""
    lines = [request.method, quote(request.path), "", *(f"{name}:{request.headers[name]}" for name in signed)]
    canonical = "\n".join([*lines, "", ";".join(signed), hashlib.sha256(request.data).hexdigest()])
    text = [
        "AWS4-HMAC-SHA256",
        request.headers["x-amz-date"],
        scope,
        hashlib.sha256(canonical.encode()).hexdigest(),
    ]
    key = f"AWS4{AWS_SECRET}".encode()
    for part in [*scope.split("/"), "\n".join(text)]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def _is_signed(request):
    given = re.fullmatch(
        rf"AWS4-HMAC-SHA256 Credential={AWS_KEY}/(\d+/{REGION}/bedrock/aws4_request), "
        r"SignedHeaders=(\S+), Signature=(\w+)",
        request.headers.get("authorization", ""),
    )
    return given and "host" in given[2] and given[3] == _signature(request, given[2].split(";"), given[1])


def _frames(events):
    def frame(kind, said):
        named = {b":event-type": kind.encode(), b":message-type": b"event"}
        headers = b"".join(bytes([len(n)]) + n + b"\7" + len(v).to_bytes(2) + v for n, v in named.items())
        payload = json.dumps(said).encode()
        data = (16 + len(headers + payload)).to_bytes(4) + len(headers).to_bytes(4)
        data += zlib.crc32(data).to_bytes(4) + headers + payload
        return data + zlib.crc32(data).to_bytes(4)

    body = b"".join(frame(*event) for event in events)
    return Response(body, headers={"Content-Type": "application/vnd.amazon.eventstream"})


def _converse(text, *, is_streamed):
    counted = {
        "usage": {"inputTokens": TOKENS_IN, "outputTokens": TOKENS_OUT, "totalTokens": 110},
        "metrics": {"latencyMs": 1},
    }
    if not is_streamed:
        return {
            "output": {"message": {"role": "assistant", "content": [{"text": text}]}},
            "stopReason": "end_turn",
            **counted,
        }
    deltas = [("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": letter}}) for letter in text]
    ending = [("messageStop", {"stopReason": "end_turn"}), ("metadata", counted)]
    return _frames([("messageStart", {"role": "assistant"}), *deltas, *ending])


class Clouds(ModelServer):
    def respond(self, request):
        path, bearer = request.path, request.headers.get("authorization", "").removeprefix("Bearer ")
        if path == "/token":
            return {"access_token": GOOGLE_TOKEN, "token_type": "Bearer", "expires_in": 3600}
        if path.startswith("/model/"):
            return (
                self._bedrock(request)
                if _is_signed(request)
                else Response({"message": "Bad signature."}, 403)
            )
        is_azure = path.startswith("/openai/") and (
            request.headers.get("api-key") == AZURE_KEY or bearer == AZURE_TOKEN
        )
        is_vertex = (
            re.match(r"/v1\w*/projects/p/locations/europe-west1/publishers/", path) and bearer == GOOGLE_TOKEN
        )
        return super().respond(request) if is_azure or is_vertex else error(401)

    def _bedrock(self, request):
        if "/converse" in request.path:
            return _converse(self.answer(Call(request)), is_streamed=request.path.endswith("stream"))
        if request.path.endswith("/invoke"):
            return super().respond(request)
        streamed = super().respond(
            replace(request, data=json.dumps(request.body | {"stream": True}).encode())
        )
        events = re.findall(rb"data: (.*)", streamed.body)
        return _frames(("chunk", {"bytes": base64.b64encode(each).decode()}) for each in events)

    def settings(self, cloud):
        """The variables that are no secret."""
        return {
            "azure": {"AZURE_OPENAI_ENDPOINT": self.url, "OPENAI_API_VERSION": "2024-10-21"},
            "bedrock": {
                **dict.fromkeys(("ANTHROPIC_BEDROCK_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"), self.url),
                **dict.fromkeys(("AWS_REGION", "AWS_DEFAULT_REGION"), REGION),
            },
            "vertex": {
                "ANTHROPIC_VERTEX_BASE_URL": f"{self.url}/v1",
                "GOOGLE_VERTEX_BASE_URL": self.url,
                **dict.fromkeys(("CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION"), "europe-west1"),
                **dict.fromkeys(("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT"), "p"),
            },
        }[cloud]

    def login(self, cloud, project):
        google = {
            "type": "external_account_authorized_user",
            "audience": "a",
            "token_url": f"{self.url}/token",
        }
        google |= dict.fromkeys(("refresh_token", "client_id", "client_secret"), "x")
        return {
            "azure": {"AZURE_OPENAI_API_KEY": AZURE_KEY},
            "bedrock": {"AWS_ACCESS_KEY_ID": AWS_KEY, "AWS_SECRET_ACCESS_KEY": AWS_SECRET},
            "vertex": {
                "GOOGLE_APPLICATION_CREDENTIALS": str(project.write("login.json", json.dumps(google)))
            },
        }[cloud]
