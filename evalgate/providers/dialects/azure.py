"""OpenAI's models on Azure."""

from dataclasses import replace

from evalgate.providers.dialects import openai
from evalgate.providers.dialects.dialect import Dialect

_PLACE = r"/openai(/v1|/deployments/[^/]+)?"

DIALECT = Dialect(
    api=replace(
        openai.API,
        name="azure",
        url="",
        url_variable="AZURE_OPENAI_ENDPOINT",
        other_url_variables={"AZURE_API_BASE": ""},
        key_variables=["AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"],
        key_header="api-key",
        chats=[replace(chat, path=_PLACE + chat.path) for chat in openai.API.chats],
        other_requests=f"POST {_PLACE}/embeddings",
        base_path="",
        usual_path=str,
    )
)
