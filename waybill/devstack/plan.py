"""Which processes a stack has, where they listen and what each is told."""

import json
import sys
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path

from waybill.devstack import probes
from waybill.devstack.accounts import SERVICES, Account, Key, ObjectStore
from waybill.devstack.data_dir import DataDir, StackInfo
from waybill.devstack.errors import StackError
from waybill.devstack.ports import Ports
from waybill.devstack.servers import STOP_AFTER_SERVICES, LocalPostgres, minio_program
from waybill.devstack.settings import setting
from waybill.devstack.supervisor import Program

DATABASE = "waybill"

# -P keeps a folder named `shared` in the user's working directory from being imported.
_PYTHON = (sys.executable, "-P", "-m")
_SECONDS_TO_EXIT_AFTER_DRAINING = 5


class Plan:
    """Starts nothing, so a taken port or a bad setting is refused before any process exists."""

    def __init__(
        self,
        data_dir: DataDir,
        programs: Path,
        ports: Ports,
        environment: Mapping[str, str],
        replicas: int,
    ) -> None:
        if environment.get("WAYBILL_TLS_CERT_FILE"):
            raise StackError("the local stack does not use TLS: unset WAYBILL_TLS_CERT_FILE")
        self._data_dir = data_dir
        self._programs = programs
        self._ports = ports
        self._environment = environment
        self._apis: dict[str, str] = {}
        self._metrics: dict[str, str] = {}

        self.channels_file = data_dir.channels_file
        self.accounts = [Account.named(service, self._secret) for service in SERVICES]
        self.postgres, self.database_url = self._choose_postgres()
        self.minio, self.store = self._choose_store()
        self.inbox_url = f"http://{ports.address('inbox')}"
        self.inbox_secret = f"whsec_{data_dir.secret('inbox')}"  # Hex digits are base64 too.
        self.inbox = self._inbox()
        self.migrations = [self._migration(account) for account in self.accounts]
        self.services = [
            process(account, "" if replica == 1 else f"_{replica}")
            for replica in range(1, replicas + 1)
            for account in self.accounts
            for process in (self._api, self._worker)
        ]
        self.console_url = f"http://{ports.address('console')}"
        self.console = self._console()

    def info(self, pids: dict[str, int]) -> StackInfo:
        return StackInfo(
            community=self._apis["community_api"],
            approval=self._apis["approval_api"],
            inbox=self.inbox_url,
            grpcurl=str(self._programs / "grpcurl"),
            jwt_secret=self._secret("WAYBILL_JWT_SECRET"),
            service_secret=self._secret("WAYBILL_SERVICE_SECRET"),
            inbox_secret=self.inbox_secret,
            database_url=self.database_url,
            s3={"endpoint": self.store.endpoint, **asdict(self.store.administrator)},
            apis=self._apis,
            metrics=self._metrics,
            pids=pids,
            console=self.console_url,
        )

    def _secret(self, name: str) -> str:
        return setting(self._environment, name) or self._data_dir.secret(name)

    def _choose_postgres(self) -> tuple[LocalPostgres | None, str]:
        if url := setting(self._environment, "WAYBILL_DATABASE_URL"):
            return None, url
        postgres = LocalPostgres(
            self._programs,
            self._data_dir.path / "postgres",
            self._ports.port("postgres"),
            self._data_dir.secret("postgres"),
        )
        return postgres, postgres.url(DATABASE)

    def _choose_store(self) -> tuple[Program | None, ObjectStore]:
        if setting(self._environment, "WAYBILL_S3_ENDPOINT"):
            return None, ObjectStore.from_environment(self._environment)
        root = Key("administrator", self._data_dir.secret("minio"))
        store = ObjectStore(self._ports.address("minio"), root)
        return minio_program(self._programs, self._data_dir.path / "minio", store), store

    def _inbox(self) -> Program:
        record = self._data_dir.path / "inbox.jsonl"
        listen = self._ports.address("inbox")
        return Program(
            "inbox",
            [*_PYTHON, "waybill.cli", "inbox", "--listen", listen, "--file", record],
            self._without_settings() | {"WAYBILL_INBOX_SECRET": self.inbox_secret},
            is_ready=partial(probes.http_answers, f"{self.inbox_url}/health"),
            stop_order=STOP_AFTER_SERVICES,
        )

    def _console(self) -> Program:
        store = setting(self._environment, "WAYBILL_S3_PUBLIC_ENDPOINT") or self.store.endpoint
        settings = {
            "console_listen": self._ports.address("console"),
            "console_url": self.console_url,
            "console_store_urls": [f"http://{store}", f"https://{store}"],
            "console_session_dir": str(self._data_dir.path / "sessions"),
            "community_address": self._apis["community_api"],
            "approval_address": self._apis["approval_api"],
        }
        signing = {
            "WAYBILL_JWT_SECRET": self._secret("WAYBILL_JWT_SECRET"),
            "WAYBILL_JWT_ISSUER": setting(self._environment, "WAYBILL_JWT_ISSUER") or "",
        }
        return Program(
            "console",
            [*_PYTHON, "waybill.devstack.console", json.dumps(settings), self.inbox_url],
            self._without_settings() | signing,
            is_ready=partial(probes.http_answers, f"{self.console_url}/health"),
        )

    def _without_settings(self) -> dict[str, str]:
        return {k: v for k, v in self._environment.items() if not k.startswith("WAYBILL_")}

    def _migration(self, account: Account) -> Program:
        command = [*_PYTHON, f"{account.service}_svc", "migrate"]
        return Program(f"{account.service}_migrate", command, self._variables(account))

    def _api(self, account: Account, suffix: str) -> Program:
        name = f"{account.service}_api{suffix}"
        self._apis[name] = address = self._ports.address(name)
        return Program(
            name,
            [*_PYTHON, f"{account.service}_svc", "serve"],
            self._variables(account) | self._with_metrics(name) | {"WAYBILL_LISTEN": address},
            is_ready=partial(probes.api_is_ready, address, self._metrics[name]),
            stop_seconds=self._seconds_to_stop(),
        )

    def _worker(self, account: Account, suffix: str) -> Program:
        name = f"{account.service}_worker{suffix}"
        return Program(
            name,
            [*_PYTHON, f"{account.service}_svc", "work"],
            self._variables(account) | self._with_metrics(name),
            is_ready=partial(probes.metrics_answer, self._metrics[name]),
            stop_seconds=self._seconds_to_stop(),
        )

    def _with_metrics(self, name: str) -> dict[str, str]:
        self._metrics[name] = self._ports.address(f"{name} metrics")
        return {"WAYBILL_METRICS_LISTEN": self._metrics[name]}

    def _variables(self, account: Account) -> dict[str, str]:
        variables = {
            **account.environment(self.database_url, self.store),
            "WAYBILL_S3_SECURE": str(self.store.secure).lower(),
            "WAYBILL_JWT_SECRET": self._secret("WAYBILL_JWT_SECRET"),
            "WAYBILL_SERVICE_SECRET": self._secret("WAYBILL_SERVICE_SECRET"),
        }
        if account.service == "community":
            variables["WAYBILL_APPROVAL_ADDRESS"] = self._ports.address("approval_api")
            variables["WAYBILL_CONFIG"] = str(self.channels_file)
        # A file would take precedence, and may hold the administrator's credentials.
        files = {f"{name}_FILE" for name in variables}
        return {k: v for k, v in self._environment.items() if k not in files} | variables

    def _seconds_to_stop(self) -> float:
        try:
            grace = float(setting(self._environment, "WAYBILL_SHUTDOWN_GRACE_SECONDS") or 20)
        except ValueError:
            raise StackError("WAYBILL_SHUTDOWN_GRACE_SECONDS must be a number") from None
        return grace + _SECONDS_TO_EXIT_AFTER_DRAINING
