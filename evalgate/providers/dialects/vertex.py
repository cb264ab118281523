"""Anthropic's and Google's models on Vertex AI."""

from dataclasses import replace
from urllib.parse import unquote

from evalgate.providers.dialects import anthropic, gemini
from evalgate.providers.dialects.dialect import Dialect

# Unless its base URL ends like this, google-genai leaves the project and the model out of its requests.
_HOST_IN_PATH = "/aiplatform.googleapis.com"
_MODEL = r"/v1\w*(/projects/[^/]+/locations/[^/]+)?/(publishers/[^/]+/models|endpoints)/[^/:]+:"
_CLAUDE = f"(?=.*/anthropic/models/(?!count-tokens)){_MODEL}(raw|streamRaw)Predict"
_GEMINI = f"{_MODEL}(generate|streamGenerate)Content"

DIALECT = Dialect(
    api=replace(
        anthropic.API,
        name="vertex",
        url="",
        url_variable="ANTHROPIC_VERTEX_BASE_URL",
        base_path="/v1",
        other_url_variables={"GOOGLE_VERTEX_BASE_URL": _HOST_IN_PATH},
        usual_path=lambda path: unquote(path).removeprefix(_HOST_IN_PATH),
        key_variables=[],
        default_headers={},
        key_header="x-goog-api-key",
        chats=[replace(anthropic.API.chats[0], path=_CLAUDE), replace(gemini.API.chats[0], path=_GEMINI)],
        other_requests=f"POST {_MODEL}(countTokens|embedContent|predict|rawPredict)",
        usage_in=lambda reply: reply.get("usage") or gemini.API.usage_in(reply),
    )
)
