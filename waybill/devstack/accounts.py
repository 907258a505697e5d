"""Who each service is to Postgres and to the object store."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from waybill.devstack.errors import StackError
from waybill.devstack.settings import required_setting, setting

SERVICES = ("community", "approval")


@dataclass(frozen=True)
class Key:
    access_key: str
    secret_key: str = field(repr=False)


@dataclass(frozen=True)
class ObjectStore:
    endpoint: str
    administrator: Key
    secure: bool = False
    region: str = "us-east-1"

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "ObjectStore":
        secure = setting(environment, "WAYBILL_S3_SECURE") or ""
        endpoint = required_setting(environment, "WAYBILL_S3_ENDPOINT")
        if "/" in endpoint:
            raise StackError("WAYBILL_S3_ENDPOINT takes HOST:PORT; for HTTPS set WAYBILL_S3_SECURE")
        return cls(
            endpoint,
            Key(
                required_setting(environment, "WAYBILL_S3_ACCESS_KEY"),
                required_setting(environment, "WAYBILL_S3_SECRET_KEY"),
            ),
            secure=secure.lower() in {"1", "on", "t", "true", "y", "yes"},
            region=setting(environment, "WAYBILL_S3_REGION") or cls.region,
        )


@dataclass(frozen=True)
class Account:
    """A service's login role, schema, bucket and keys."""

    service: str
    database_password: str = field(repr=False)
    bucket: str
    key: Key
    read_key: Key
    upload_key: Key | None

    @classmethod
    def named(
        cls, service: str, secret: Callable[[str], str], bucket: str | None = None
    ) -> "Account":
        """`secret` is asked for each password, by a name like WAYBILL_APPROVAL_S3_SECRET_KEY."""
        prefix = f"WAYBILL_{service.upper()}"
        bucket = bucket or f"waybill-{service}"
        return cls(
            service,
            secret(f"{prefix}_DATABASE_PASSWORD"),
            bucket,
            Key(bucket, secret(f"{prefix}_S3_SECRET_KEY")),
            Key(f"{bucket}-read", secret(f"{prefix}_S3_READ_SECRET_KEY")),
            Key(f"{bucket}-upload", secret(f"{prefix}_S3_UPLOAD_SECRET_KEY"))
            if service == "approval"
            else None,
        )

    @property
    def role(self) -> str:
        return f"waybill_{self.service}"

    @property
    def schema(self) -> str:
        return self.service

    def environment(self, administrator_url: str, store: ObjectStore) -> dict[str, str]:
        """The variables that let the service in, and that hold nothing of the administrator's."""
        variables = {
            "WAYBILL_DATABASE_URL": self._database_url(administrator_url),
            "WAYBILL_S3_ENDPOINT": store.endpoint,
            "WAYBILL_S3_BUCKET": self.bucket,
        }
        keys = {"S3": self.key, "S3_READ": self.read_key, "S3_UPLOAD": self.upload_key}
        for purpose, key in keys.items():
            if key:
                variables[f"WAYBILL_{purpose}_ACCESS_KEY"] = key.access_key
                variables[f"WAYBILL_{purpose}_SECRET_KEY"] = key.secret_key
        return variables

    def _database_url(self, administrator_url: str) -> str:
        url = urlsplit(administrator_url)
        options = dict(parse_qsl(url.query))
        options.pop("password", None)
        administrator = options.pop("user", url.username)
        # A URL without a database means the one that has its user's name.
        database = url.path.lstrip("/") or administrator or ""
        login = f"{self.role}:{quote(self.database_password, safe='')}"
        query = f"?{urlencode(options, quote_via=quote)}" if options else ""
        return f"postgresql://{login}@{url.netloc.rpartition('@')[2]}/{database}{query}"
