"""Stand-ins for the three places where AWS hands out a role's credentials, on loopback.

While it lives, the AWS_* variables lead only here, and choose the instance's role.
"""

import os
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, urlsplit

from minio.credentials import AssumeRoleProvider

from tests.support.loopback_http import LoopbackServer, Response

ROLE_ARN = "arn:aws:iam::123456789012:role/waybill"
NO_KEYS = {"s3_credentials": "chain"} | {
    f"s3_{purpose}{half}_key": None for purpose in ("", "read_") for half in ("access", "secret")
}
_ROLES = "/latest/meta-data/iam/security-credentials/"


class Cloud(LoopbackServer):
    def __init__(self, monkeypatch):
        super().__init__()
        self._monkeypatch = monkeypatch
        self.issued, self.seconds, self.token = 0, 3600, "heron-token"
        # Set it to answer in the stand-in's place.
        self.fault = None
        self.now = lambda: datetime.now(UTC)
        self.new_key = lambda: (f"key-{self.issued}", "secret", f"session-{self.issued}")
        self.requests = []
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", f"{self.url}/")
        monkeypatch.setenv("AWS_ENDPOINT_URL_STS", self.url)

    def use(self, source, folder):
        file = folder / "token"
        file.write_text(self.token)
        variables = {
            "instance": {},
            "web identity": {"AWS_WEB_IDENTITY_TOKEN_FILE": str(file), "AWS_ROLE_ARN": ROLE_ARN},
            "container": {
                "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{self.url}/v1/credentials",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(file),
            },
        }
        for name, value in variables[source].items():
            self._monkeypatch.setenv(name, value)
        return file

    def issue_from(self, servers, service):
        """Hand out temporary credentials of the real MinIO, which checks their session token."""
        key = servers.accounts[service].key

        def new_key():
            found = AssumeRoleProvider(
                sts_endpoint=f"http://{servers.store.endpoint}",
                access_key=key.access_key,
                secret_key=key.secret_key,
            ).retrieve()
            return found.access_key, found.secret_key, found.session_token

        self.new_key = new_key

    def answer(self, request):
        self.requests.append(request)
        if self.fault:
            return self.fault()
        url = urlsplit(request.target)
        query = dict(parse_qsl(url.query))
        has_session = request.headers.get("x-aws-ec2-metadata-token") == "imds-v2"
        match request.method, url.path:
            case "PUT", "/latest/api/token":
                return Response(200, b"imds-v2")
            case "GET", path if has_session and path == _ROLES:
                return Response(200, b"waybill")
            case "GET", path if has_session and path == f"{_ROLES}waybill":
                return Response(200, {"Code": "Success", **self._issue("Token")})
            case "GET", "/v1/credentials" if request.headers.get("authorization") == self.token:
                return Response(200, self._issue("Token"))
            case "POST", "/" if query.get("WebIdentityToken") == self.token:
                assert (query["Action"], query["RoleArn"]) == (
                    "AssumeRoleWithWebIdentity",
                    ROLE_ARN,
                )
                return Response(200, self._assumed_role())
        return Response(403)

    def _issue(self, token_field):
        self.issued += 1
        self.expiry = (self.now() + timedelta(seconds=self.seconds)).replace(microsecond=0)
        fields = ("AccessKeyId", "SecretAccessKey", token_field, "Expiration")
        return dict(zip(fields, (*self.new_key(), f"{self.expiry:%FT%TZ}"), strict=True))

    def _assumed_role(self):
        fields = "".join(f"<{k}>{v}</{k}>" for k, v in self._issue("SessionToken").items())
        return (
            '<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">'
            f"<AssumeRoleWithWebIdentityResult><Credentials>{fields}</Credentials>"
            "</AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"
        ).encode()
