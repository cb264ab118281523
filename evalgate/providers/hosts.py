"""The hosts of the usual providers. A test holds them against genai-prices, which is slow to load."""

from collections.abc import Iterable

# One that starts with a dot stands for every host below it.
USUAL_HOSTS = [
    "api.openai.com",
    "eu.api.openai.com",
    "us.api.openai.com",
    "api.anthropic.com",
    "generativelanguage.googleapis.com",
    "aiplatform.googleapis.com",
    ".openai.azure.com",
    ".services.ai.azure.com",
    "openrouter.ai",
    "api.openrouter.ai",
    "router.huggingface.co",
    "api-inference.huggingface.co",
    "api.groq.com",
    "api.mistral.ai",
    "codestral.mistral.ai",
    "api.deepseek.com",
    "api.x.ai",
    "api.together.xyz",
    "api.together.ai",
    "api.fireworks.ai",
    "api.cerebras.ai",
    "api.perplexity.ai",
    "api.cohere.ai",
    "api.cohere.com",
    "api.voyageai.com",
    "api.jina.ai",
    "api.deepinfra.com",
    "api.sambanova.ai",
    "integrate.api.nvidia.com",
    "api.novita.ai",
    "api.avian.io",
    "api.arcee.ai",
    "inference.baseten.co",
    "api.doubleword.ai",
    "api.meta.ai",
    "api.quicksilverpro.io",
    "api.typesafe.ai",
    "oai.endpoints.kepler.ai.cloud.ovh.net",
    "api.moonshot.ai",
    "api.moonshot.cn",
    "api.minimax.io",
    "api.minimaxi.com",
    "api.z.ai",
    "open.bigmodel.cn",
    "dashscope.aliyuncs.com",
    "dashscope-intl.aliyuncs.com",
    "api.githubcopilot.com",
    "models.github.ai",
    "api.portkey.ai",
    ".helicone.ai",
    "ai-gateway.vercel.sh",
    "gateway.ai.cloudflare.com",
]


def is_among(host: str, hosts: Iterable[str]) -> bool:
    return any(host == each or (each.startswith(".") and host.endswith(each)) for each in hosts)


def short_name(host: str) -> str:
    """`groq` for api.groq.com. A host that is no usual provider's keeps its whole name."""
    name = host.split(".")[-2] if host in USUAL_HOSTS else host
    return {"googleapis": "google", "x": "xai", "z": "zai"}.get(name, name)
