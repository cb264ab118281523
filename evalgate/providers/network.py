"""How the user's own code would reach a host: through which proxy, and trusting which certificates."""

import functools
import os
import re
import ssl
from collections.abc import Mapping
from pathlib import Path

import certifi

# Each variable by which clients find the authorities that they trust, with those that they read without it.
TRUST_VARIABLES = {
    "SSL_CERT_FILE": (),
    "CURL_CA_BUNDLE": ("SSL_CERT_FILE",),
    "REQUESTS_CA_BUNDLE": ("CURL_CA_BUNDLE",),
}
NODES_TRUST = "NODE_EXTRA_CA_CERTS"  # Unlike the others, it adds to the usual ones.
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


def certificates_in(*places: str | None) -> list[str]:
    """Those in these files and folders, each once."""
    paths = (
        path
        for each in filter(None, places)
        for path in (Path(each).iterdir() if os.path.isdir(each) else [Path(each)])
    )
    texts = (
        path.read_text(errors="replace") for path in paths if path.is_file() and os.access(path, os.R_OK)
    )
    return [*dict.fromkeys(each for text in texts for each in _CERTIFICATE.findall(text))]


class Network:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self.environment = environment

    def _either(self, name: str) -> str:
        return self.environment.get(name) or self.environment.get(name.upper()) or ""

    @property
    def no_proxy(self) -> str:
        return self._either("no_proxy")

    def proxy(self, scheme: str = "https") -> str | None:
        url = self._either(f"{scheme}_proxy") or self._either("all_proxy")
        return (url if "://" in url else f"http://{url}") if url else None

    def proxy_for(self, scheme: str, host: str) -> str | None:
        """`host` may have a port."""
        from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

        is_direct = proxy_bypass_environment(host, {"no": self.no_proxy})
        proxy = self.proxy(scheme)
        return proxy if proxy and proxy.startswith("http") and not is_direct else None

    def trusted_by(self, variable: str) -> tuple[str | None, ...]:
        """The places of the certificates that the clients who read this variable trust."""
        own = next(
            filter(None, map(self.environment.get, (variable, *TRUST_VARIABLES.get(variable, ())))), None
        )
        if own or variable == NODES_TRUST:
            return (own,)
        return certifi.where(), ssl.get_default_verify_paths().cafile, self.environment.get("SSL_CERT_DIR")

    @functools.cached_property
    def tls(self) -> ssl.SSLContext:
        """Checks a server against all that any of the user's clients trusts."""
        context = ssl.create_default_context()
        places = {place for name in (*TRUST_VARIABLES, NODES_TRUST) for place in self.trusted_by(name)}
        if certificates := certificates_in(*places - {ssl.get_default_verify_paths().cafile}):
            context.load_verify_locations(cadata="\n".join(certificates))
        return context
