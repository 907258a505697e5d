"""Certificate authorities and a JWKS server, made anew for each test."""

import time
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from tests.support.loopback_http import LoopbackServer, Response

PEM = serialization.Encoding.PEM


class Authority:
    def __init__(self, folder, name):
        self._folder, self._name = folder, name
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.file = self._certify(name, self._key, x509.BasicConstraints(True, None))

    def issue(self, name, days=1):
        """The files of a certificate for 127.0.0.1 and of its key."""
        key = ec.generate_private_key(ec.SECP256R1())
        key_file = self._folder / f"{name}.key"
        key_file.write_bytes(
            key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
        hosts = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
        return self._certify(name, key, hosts, days), key_file

    def _certify(self, name, key, extension, days=1):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string(f"CN={self._name}"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=1),
            not_valid_after=now + timedelta(days=days),
        )
        certificate = builder.add_extension(extension, False).sign(self._key, hashes.SHA256())
        file = self._folder / f"{name}.crt"
        file.write_bytes(certificate.public_bytes(PEM))
        return file


def claims(*roles, **others):
    standard = {"sub": "member-1", "tenant": "acme", "aud": "waybill"}
    return standard | {"roles": roles, "exp": int(time.time()) + 3600} | others


class SigningKey:
    def __init__(self, key_id, algorithm="ES256"):
        self.id, self.algorithm = key_id, algorithm
        self.private = (
            rsa.generate_private_key(65537, 2048)
            if algorithm == "RS256"
            else ec.generate_private_key(ec.SECP256R1())
        )
        public = jwt.get_algorithm_by_name(algorithm).to_jwk(self.private.public_key(), True)
        self.jwk = public | {"kid": key_id, "alg": algorithm, "use": "sig"}

    def token(self, *roles, kid=None, **others):
        return jwt.encode(
            claims(*roles, **others), self.private, self.algorithm, {"kid": kid or self.id}
        )


class KeyServer(LoopbackServer):
    """`respond` gives each answer, and can be replaced."""

    def __init__(self, *keys):
        self.fetches = 0
        self.publish(*keys)
        super().__init__()

    def publish(self, *keys):
        self.respond = lambda: Response(200, {"keys": [key.jwk for key in keys]})

    def answer(self, request):
        self.fetches += 1
        return self.respond()
