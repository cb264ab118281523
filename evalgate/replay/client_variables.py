"""The variables that lead the usual clients to the gateway, and let them start without a key."""

import importlib.util
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from evalgate.providers.dialects.dialect import ModelApi
from evalgate.providers.dialects.kinds import APIS
from evalgate.replay.models import Models
from evalgate.replay.routes import APIS_BY_VARIABLE
from evalgate.util.redaction import public_url
from evalgate.util.values import to_json

GOOGLE_LOGIN = "GOOGLE_APPLICATION_CREDENTIALS"
_SIGNS_OF_VERTEX = (
    "CLOUD_ML_REGION",
    "ANTHROPIC_VERTEX_PROJECT_ID",
    "GOOGLE_GENAI_USE_VERTEXAI",
    "GOOGLE_CLOUD_LOCATION",
)
AWS_LOGIN = "AWS_CONTAINER_CREDENTIALS_FULL_URI"
_AWS_LOGINS = (AWS_LOGIN, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")


def _wanted(environment: Mapping[str, str], models: Models) -> dict[str, ModelApi]:
    """The URL variables to set. Apps pick Azure if its own are set; its JS client fails on OpenAI's."""
    azure, openai = APIS["azure"], APIS["openai"]
    unwanted = {name for name in azure.base_paths if not environment.get(name)}
    unwanted -= {azure.url_variable} if models.sender.names("azure") else set()
    openai_variables = {*openai.key_variables, *openai.base_paths}
    uses_openai = models.sender.names("openai") or environment.keys() & openai_variables
    unwanted |= set() if uses_openai or azure.url_variable in unwanted else {*openai.base_paths}
    # Without the extra nothing could be signed, so the calls go to AWS directly.
    can_sign = models.sender.names("bedrock") or importlib.util.find_spec("botocore")
    unwanted |= set() if can_sign else {*APIS["bedrock"].base_paths}
    return {variable: api for variable, api in APIS_BY_VARIABLE.items() if variable not in unwanted}


def key_variables(variables: Collection[str], environment: Mapping[str, str]) -> set[str]:
    """Those without which the clients that read these variables would not start."""
    keys = (api.key_variables for variable, api in APIS_BY_VARIABLE.items() if variable in variables)
    return {names[0] for names in keys if names and not any(map(environment.get, names))}


def client_variables(
    url: str,
    environment: Mapping[str, str],
    own: Collection[str],
    models: Models,
    google_login: Callable[[], Path],
) -> dict[str, str]:
    """The variables that lead clients to the gateway, except a client whose URL the target sets in `own`."""
    direct = ",".join(filter(None, [models.sender.network.no_proxy, "127.0.0.1"]))
    variables = {"NO_PROXY": direct, "no_proxy": direct}
    real: dict[str, str] = {}
    for variable, api in _wanted(environment, models).items():
        if variable not in own and api.url_variable not in own:
            variables[variable] = f"{url}/{variable}{api.base_paths[variable]}"
            usual = api.url.removesuffix(api.base_path) + api.base_paths[variable]
            real[variables[variable]] = public_url(environment.get(variable) or usual).rstrip("/")
    variables["EVALGATE_REAL_URLS"] = to_json(real)
    if variables.keys() >= APIS["bedrock"].base_paths.keys() and not any(map(environment.get, _AWS_LOGINS)):
        variables[AWS_LOGIN] = f"{url}/{AWS_LOGIN}"
    # Only where Vertex is in use, since all of Google's clients read this login.
    signs = (*_SIGNS_OF_VERTEX, *APIS["vertex"].base_paths)
    uses_vertex = models.sender.names("vertex") or any(map(environment.get, signs))
    routes_vertex = variables.keys() >= APIS["vertex"].base_paths.keys()
    if uses_vertex and routes_vertex and not environment.get(GOOGLE_LOGIN):
        gcloud = Path(environment.get("CLOUDSDK_CONFIG") or Path.home() / ".config/gcloud")
        personal = gcloud / "application_default_credentials.json"
        variables[GOOGLE_LOGIN] = str(personal if personal.is_file() else google_login())
    return variables
