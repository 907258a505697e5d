"""The object store's credentials from AWS's usual places: environment, web identity, or a role."""

import math
import os
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime

import structlog
import urllib3
from minio.credentials.credentials import Credentials
from minio.credentials.providers import EnvAWSProvider, IamAwsProvider, Provider

from shared.errors import Outage, StartupError
from shared.process.logs import fault_name

log = structlog.get_logger()

_TIMEOUT_SECONDS = 3
_PAUSE_SECONDS = 2
# A request or a link that is signed any later could expire on its way.
_MARGIN_SECONDS = 30


def expiry(credentials: Credentials) -> float:
    """As a Unix time."""
    if not credentials.expiration:
        return math.inf
    return credentials.expiration.replace(tzinfo=UTC).timestamp()


class CredentialChain(Provider):
    """Renews them when half of their time is left, since no link can outlive them.

    minio's own chain keeps them to their last ten seconds, and has every thread ask at once.
    """

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        if os.environ.get("AWS_ACCESS_KEY_ID"):
            _from_environment()  # A mistake here would never pass, so it stops the start.
        self._clock = clock
        self._fetching = threading.Lock()
        self._credentials: Credentials | None = None
        self._due = -math.inf

    def retrieve(self) -> Credentials:
        usable = self._usable()
        # Whoever has usable ones does not wait for another's fetch.
        if (not usable or self._clock() >= self._due) and self._fetching.acquire(not usable):
            try:
                if self._clock() >= self._due:
                    self._renew()
            finally:
                self._fetching.release()
            usable = self._usable()
        if not usable:
            raise Outage("object store")
        return usable

    def _usable(self) -> Credentials | None:
        held = self._credentials
        return held if held and self._clock() < expiry(held) - _MARGIN_SECONDS else None

    def _renew(self) -> None:
        name, fetch = source()
        try:
            self._credentials = fetch()
        except Exception as error:
            # minio parses the reply unguarded, and its messages quote the identity token.
            log.warning("cannot get the store's credentials", source=name, error=fault_name(error))
            pause: float = _PAUSE_SECONDS
        else:
            pause = (expiry(self._credentials) - _MARGIN_SECONDS - self._clock()) / 2
        self._due = self._clock() + max(pause, _PAUSE_SECONDS)


def source() -> tuple[str, Callable[[], Credentials]]:
    """The first that is configured. One that then fails is not replaced by another identity."""
    get = os.environ.get
    if get("AWS_ACCESS_KEY_ID"):
        return "AWS_ACCESS_KEY_ID", _from_environment
    if get("AWS_WEB_IDENTITY_TOKEN_FILE"):
        return "web identity", lambda: _of_role(get("AWS_ENDPOINT_URL_STS"))
    if get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") or get("AWS_CONTAINER_CREDENTIALS_FULL_URI"):
        return "the container's role", lambda: _of_role(None)
    if get("AWS_EC2_METADATA_DISABLED", "").lower() == "true":
        return "AWS_ACCESS_KEY_ID", _from_environment
    return "the instance's role", lambda: _of_role(get("AWS_EC2_METADATA_SERVICE_ENDPOINT"))


def _from_environment() -> Credentials:
    if not os.environ.get("AWS_ACCESS_KEY_ID") or not os.environ.get("AWS_SECRET_ACCESS_KEY"):
        raise StartupError("Set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
    found, end = EnvAWSProvider().retrieve(), os.environ.get("AWS_CREDENTIAL_EXPIRATION")
    try:
        expiration = datetime.fromisoformat(end or "") if end or found.session_token else None
    except ValueError:
        raise StartupError(
            "AWS_CREDENTIAL_EXPIRATION: set it to the end of AWS_SESSION_TOKEN, in the form "
            "2030-01-01T12:00:00Z, so that no link claims to outlive it"
        ) from None
    return Credentials(found.access_key, found.secret_key, found.session_token, expiration)


def _of_role(endpoint: str | None) -> Credentials:
    with urllib3.PoolManager(timeout=_TIMEOUT_SECONDS, retries=False) as http:
        endpoint = endpoint and endpoint.removesuffix("/")
        return IamAwsProvider(custom_endpoint=endpoint, http_client=http).retrieve()
