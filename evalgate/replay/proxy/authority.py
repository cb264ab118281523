"""The proxy's certificate authority. It lasts one run, vouches only for model hosts, and is never written."""

import contextlib
import ipaddress
import secrets
import ssl
import tempfile
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

LIFETIME = timedelta(days=2)
_USES = (
    "digital_signature",
    "content_commitment",
    "key_encipherment",
    "data_encipherment",
    "key_agreement",
    "key_cert_sign",
    "crl_sign",
    "encipher_only",
    "decipher_only",
)
_PEM = serialization.Encoding.PEM


def _named(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.ORGANIZATION_NAME, name)])


def _address(host: str) -> ipaddress.IPv4Address | None:
    with contextlib.suppress(ValueError):
        return ipaddress.IPv4Address(host)
    return None


class Authority:
    def __init__(self, hosts: Collection[str]) -> None:
        self._key, self._name = (
            ec.generate_private_key(ec.SECP256R1()),
            _named(f"evalgate {secrets.token_hex(4)}"),
        )
        self._contexts: dict[str, ssl.SSLContext] = {}
        addresses = [x509.IPAddress(ipaddress.ip_network(each)) for each in hosts if _address(each)]
        names = [x509.DNSName(each.lstrip(".")) for each in hosts if not _address(each)]
        # Without a word on addresses, all of them would be allowed.
        barred = [
            x509.IPAddress(ipaddress.ip_network(each))
            for each in ["::/0", "0.0.0.0/0"][: 1 if addresses else 2]
        ]
        constraints = x509.NameConstraints([*names, *addresses], barred)
        self.certificate = self._issue(
            self._name, self._key, "key_cert_sign", x509.BasicConstraints(True, 0), constraints
        )

    def _issue(
        self, name: x509.Name, key: ec.EllipticCurvePrivateKey, use: str, *critical: x509.ExtensionType
    ) -> str:
        now, public = datetime.now(UTC), key.public_key()
        builder = x509.CertificateBuilder(
            self._name, name, public, x509.random_serial_number(), now - timedelta(hours=1), now + LIFETIME
        )
        for each in (*critical, x509.KeyUsage(**{each: each == use for each in _USES})):
            builder = builder.add_extension(
                each, critical=not isinstance(each, x509.SubjectAlternativeName | x509.ExtendedKeyUsage)
            )
        builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        return (
            builder.add_extension(issuer, critical=False)
            .sign(self._key, hashes.SHA256())
            .public_bytes(_PEM)
            .decode()
        )

    def context_for(self, host: str) -> ssl.SSLContext:
        """What a server needs to answer as that host."""
        if host not in self._contexts:
            key, password = ec.generate_private_key(ec.SECP256R1()), secrets.token_hex().encode()
            name = x509.IPAddress(address) if (address := _address(host)) else x509.DNSName(host)
            purpose = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
            extensions = x509.BasicConstraints(False, None), x509.SubjectAlternativeName([name]), purpose
            certificate = self._issue(_named("evalgate"), key, "digital_signature", *extensions)
            locked = serialization.BestAvailableEncryption(password)
            context = self._contexts[host] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.set_alpn_protocols(["http/1.1"])
            # The ssl module reads a key only from a file, so that has it under a password that stays here.
            with tempfile.NamedTemporaryFile(buffering=0) as file:
                file.write(
                    certificate.encode() + key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, locked)
                )
                context.load_cert_chain(file.name, password=password)
        return self._contexts[host]
