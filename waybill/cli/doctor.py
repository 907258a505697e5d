"""`waybill doctor`"""

import os
import subprocess
import sys
from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import typer

from waybill.devstack.accounts import Account, Key, ObjectStore
from waybill.devstack.data_dir import DEFAULT_DATA_DIR, DataDir
from waybill.devstack.errors import StackError
from waybill.devstack.settings import setting


class Service(StrEnum):
    COMMUNITY = auto()
    APPROVAL = auto()


def doctor(
    service: Annotated[
        Service | None, typer.Argument(help="By default, the one whose database role is given.")
    ] = None,
    origin: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Whose pages the bucket's CORS must allow.  [default: WAYBILL_CONSOLE_URL]",
        ),
    ] = None,
    data_dir: Annotated[
        Path, typer.Option(metavar="DIR", help="The running local stack.")
    ] = DEFAULT_DATA_DIR,
) -> None:
    """Try a service's database, bucket, keys and channels, and say what to mend.

    Run it with that service's WAYBILL_* settings. Without WAYBILL_DATABASE_URL, it tries the local
    stack. With WAYBILL_TOKEN, it also shows how that token is read. It sends no message, removes
    the objects that it writes, and exits with 1 if anything fails.
    """
    if url := setting(os.environ, "WAYBILL_DATABASE_URL"):
        named = [service] if service else [each for each in Service if f"waybill_{each}" in url]
        if len(named) != 1:
            raise StackError("say whose settings these are: community or approval")
        patients: dict[Service, dict[str, str]] = {named[0]: {}}
    else:
        chosen = [service] if service else list(Service)
        patients = {each: _of_local_stack(each, DataDir(data_dir)) for each in chosen}
    failed = False
    for name, variables in patients.items():
        print(f"The {name} service", flush=True)
        environment = os.environ | variables | ({"WAYBILL_CONSOLE_URL": origin} if origin else {})
        # A process of its own, since this package imports nothing of the services.
        command = [sys.executable, "-P", "-m", f"{name}_svc.doctor"]
        failed |= subprocess.run(command, env=environment).returncode != 0
    raise typer.Exit(int(failed))


def _of_local_stack(service: Service, data_dir: DataDir) -> dict[str, str]:
    try:
        info = data_dir.info()
    except StackError as error:
        raise StackError(f"WAYBILL_DATABASE_URL is not set, and {error}") from None
    store = ObjectStore(info.s3["endpoint"], Key(info.s3["access_key"], info.s3["secret_key"]))
    account = Account.named(
        service, lambda name: setting(os.environ, name) or data_dir.secret(name)
    )
    return account.environment(info.database_url, store) | {
        "WAYBILL_JWT_SECRET": info.jwt_secret,
        "WAYBILL_SERVICE_SECRET": info.service_secret,
        "WAYBILL_APPROVAL_ADDRESS": info.approval,
        "WAYBILL_CONFIG": str(data_dir.channels_file),
    }
