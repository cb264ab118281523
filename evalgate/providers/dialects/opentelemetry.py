"""Messages as OpenTelemetry's GenAI conventions have them: a `role`, and `parts`."""

from evalgate.providers.dialects.dialect import Dialect

DIALECT = Dialect(result_types=(r"(server_)?tool_call_response",), inert_types=("blob|uri",))
