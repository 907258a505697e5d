"""The options that say which services a command calls, and as whom."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from waybill.cli.token import DEFAULT_ACTOR, DEFAULT_TENANT
from waybill.devstack.data_dir import DEFAULT_DATA_DIR, DataDir
from waybill.devstack.errors import StackError
from waybill.devstack.settings import setting

if TYPE_CHECKING:
    from waybill.client import Client

# Shorter than a backend's: someone is waiting, and can run the command again.
_RETRY_SECONDS = 10


@dataclass(frozen=True)
class Target:
    data_dir: Annotated[
        Path, Option(metavar="DIR", help="The local stack, used unless an address is given.")
    ] = DEFAULT_DATA_DIR
    actor: Annotated[
        str | None, Option(metavar="ID", help=f"Who calls it.  [default: {DEFAULT_ACTOR}]")
    ] = None
    tenant: Annotated[
        str | None, Option(metavar="ID", help=f"Their tenant.  [default: {DEFAULT_TENANT}]")
    ] = None
    approval: Annotated[
        str | None,
        Option(metavar="HOST:PORT", envvar="WAYBILL_APPROVAL_ADDRESS", help="An approval service."),
    ] = None
    community: Annotated[
        str | None,
        Option(
            metavar="HOST:PORT", envvar="WAYBILL_COMMUNITY_ADDRESS", help="A community service."
        ),
    ] = None
    token: Annotated[
        str | None, Option(metavar="JWT", help="The caller's token.  [default: $WAYBILL_TOKEN]")
    ] = None
    tls: Annotated[
        bool, Option("--tls", envvar="WAYBILL_CLIENT_TLS", help="Implied by the next three.")
    ] = False
    ca_file: Annotated[
        Path | None,
        Option(metavar="PEM", envvar="WAYBILL_CLIENT_CA_FILE", help="The authority to trust."),
    ] = None
    cert_file: Annotated[
        Path | None,
        Option(metavar="PEM", envvar="WAYBILL_CLIENT_CERT_FILE", help="For mutual TLS."),
    ] = None
    key_file: Annotated[
        Path | None, Option(metavar="PEM", envvar="WAYBILL_CLIENT_KEY_FILE", help="Its key.")
    ] = None

    @property
    def is_local(self) -> bool:
        return not (self.approval or self.community)

    @contextmanager
    def client(self, roles: Sequence[str]) -> Iterator["Client"]:
        """The local stack's caller gets these roles. Any other needs the first of them."""
        from waybill.client import Client, Tls, mint_token
        from waybill.client.retries import Token

        token: Token | None = self.token or setting(os.environ, "WAYBILL_TOKEN")
        if token and (self.actor or self.tenant):
            raise StackError("--actor and --tenant cannot be used with --token or WAYBILL_TOKEN")
        approval, community = self.approval, self.community
        if self.is_local:
            stack = DataDir(self.data_dir).info()
            approval, community = stack.approval, stack.community
            token = token or partial(
                mint_token,
                stack.jwt_secret,
                actor=self.actor or DEFAULT_ACTOR,
                tenant=self.tenant or DEFAULT_TENANT,
                roles=roles,
                issuer=setting(os.environ, "WAYBILL_JWT_ISSUER"),
            )
        if not token:
            needed = f"a {roles[0]}'s token for {approval or community}"
            raise StackError(f"set WAYBILL_TOKEN or --token to {needed}")
        pem_files = Tls(ca_file=self.ca_file, cert_file=self.cert_file, key_file=self.key_file)
        try:
            with Client(
                approval=approval,
                community=community,
                token=token,
                tls=pem_files if self.tls or pem_files != Tls() else None,
                retry_for=_RETRY_SECONDS,
            ) as client:
                yield client
        except ValueError as error:
            raise StackError(str(error)) from None


def with_target(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of its first parameter, a `Target`, after its own."""
    _, *own = signature(command).parameters.values()
    shared = signature(Target).parameters

    @wraps(command)
    def run(**given: Any) -> None:
        command(Target(**{name: given.pop(name) for name in shared}), **given)

    parameters = [*own, *shared.values()]
    vars(run)["__signature__"] = Signature(parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
