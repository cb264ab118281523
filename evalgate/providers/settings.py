"""An entry of `providers` in eval.yml."""

from typing import Literal

from pydantic import Field

from evalgate.providers.dialects.kinds import APIS
from evalgate.providers.prices import Price
from evalgate.util.sections import NotNegative, Positive, Strict, Text


class ProviderSettings(Strict):
    type: Literal[*APIS] | None = Field(  # type: ignore[valid-type]
        None, description="Default: the provider's name if that is a type, else openai."
    )
    base_url: Text | None = None
    api_key_env: Text | None = Field(None, description="The variable that holds the key.")
    headers: dict[str, Text] = Field({}, description="Sent with each request; ${NAME} reads a variable.")
    rpm: Positive | None = Field(None, description="Requests a minute.")
    tpm: Positive | None = Field(None, description="Tokens a minute.")
    max_wait: NotNegative = Field(120, description="Seconds of refusals before its calls are skipped.")
    tier: Literal["flex"] | None = Field(None, description="Half price, where OpenAI or Gemini offers it.")
    prices: dict[str, Price] = Field({}, description="Dollars per million tokens, by model.")
    api_version: Text | None = Field(None, description="Azure only.")
    region: Text | None = Field(None, description="Bedrock and Vertex only.")
    project: Text | None = Field(None, description="Vertex only.")

    def type_for(self, name: str) -> str:
        # A `gemini` with a URL of its own is Google's OpenAI-compatible endpoint, unless it says otherwise.
        is_named = name in APIS and not (self.base_url and not APIS[name].chat_request)
        return self.type or (name if is_named else "openai")
