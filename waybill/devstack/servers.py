"""Runs a private Postgres and a private MinIO."""

import os
import pwd
import shutil
import signal
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import psycopg
from psycopg import sql

from waybill.devstack import probes, run_as
from waybill.devstack.accounts import ObjectStore
from waybill.devstack.ports import HOST
from waybill.devstack.programs import POSTGRES_VERSION
from waybill.devstack.supervisor import Program, Supervisor

# The services need their servers while they drain.
STOP_AFTER_SERVICES = 1
_BUILTIN_LOCALE = ("--locale-provider=builtin", "--builtin-locale=C.UTF-8")


class LocalPostgres:
    """A cluster in `folder`.

    Postgres refuses to run as root, so root runs it as `nobody`, who may be unable to walk the
    path to `folder`. It is therefore started inside the folder and knows it as /proc/self/cwd,
    which takes no right on any folder above.
    """

    def __init__(self, programs: Path, folder: Path, port: int, password: str) -> None:
        self._programs = programs
        self._folder = folder
        self._port = port
        self._password = password
        self._user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None

    def url(self, database: str) -> str:
        return f"postgresql://postgres:{self._password}@{HOST}:{self._port}/{database}"

    def start(self, supervisor: Supervisor) -> None:
        if not self._folder.exists():
            self._create_cluster(supervisor)
        settings = {
            "listen_addresses": HOST,
            "port": self._port,
            "unix_socket_directories": "",
            "max_connections": 200,
            # The detail of a failed statement quotes the row, and so what a user wrote.
            "log_error_verbosity": "terse",
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        server = replace(
            self._program("postgres", self._folder, options),
            is_ready=partial(probes.postgres_answers, self.url("postgres")),
            stop_signal=signal.SIGINT,  # SIGTERM would wait for every client to leave.
            stop_seconds=30.0,
            # Unlike SIGKILL, this takes its backends, lock file and shared memory with it.
            kill_signal=signal.SIGQUIT,
        )
        supervisor.run(server)

    def ensure_database(self, name: str) -> str:
        """Return the administrator's URL of the database, which is created if it is missing."""
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            found = connection.execute("SELECT 1 FROM pg_database WHERE datname = %s", [name])
            if not found.fetchone():
                connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        return self.url(name)

    def _create_cluster(self, supervisor: Supervisor) -> None:
        # Made under another name, so that an interrupted first run leaves no half of a cluster.
        staged = self._folder.with_suffix(".new")
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir(mode=0o700)
        options = [
            "--username=postgres",
            "--pwfile=/dev/stdin",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            *(_BUILTIN_LOCALE if int(POSTGRES_VERSION) >= 17 else ()),
            "--locale=C",
            # Full-text search asks the C library what a letter is.
            f"--lc-ctype={'UTF-8' if sys.platform == 'darwin' else 'C.UTF-8'}",
            "--no-instructions",
        ]
        with tempfile.TemporaryFile(buffering=0) as password:
            password.write(self._password.encode())
            password.seek(0)
            if self._user:
                for owned in (staged, password.fileno()):
                    os.chown(owned, self._user.pw_uid, self._user.pw_gid)
            initdb = self._program("initdb", staged, options)
            supervisor.run(replace(initdb, stdin=password.fileno()))
        staged.rename(self._folder)

    def _program(self, name: str, folder: Path, options: list[str]) -> Program:
        command = [str(self._programs / name), *options]
        if self._user:
            ids = [str(self._user.pw_uid), str(self._user.pw_gid)]
            command = [sys.executable, "-I", "-S", run_as.__file__, *ids, *command]
        return Program(
            name,
            command,
            {"PGDATA": "/proc/self/cwd" if self._user else str(folder), "TZ": "UTC", "LC_ALL": "C"},
            cwd=folder,
            stop_order=STOP_AFTER_SERVICES,
        )


def minio_program(programs: Path, folder: Path, store: ObjectStore) -> Program:
    """A MinIO that keeps its objects in `folder` and has `store`'s address and root user."""
    folder.mkdir(mode=0o700, exist_ok=True)
    return Program(
        "minio",
        [programs / "minio", "server", "--quiet", "--address", store.endpoint, "objects"],
        {
            "HOME": str(folder),
            "MINIO_ROOT_USER": store.administrator.access_key,
            "MINIO_ROOT_PASSWORD": store.administrator.secret_key,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
        },
        is_ready=partial(minio_answers, store.endpoint),
        cwd=folder,
        stop_order=STOP_AFTER_SERVICES,
    )


def minio_answers(endpoint: str) -> bool:
    # Unlike /live and /ready, this route fails until objects can be written.
    return probes.http_answers(f"http://{endpoint}/minio/health/cluster")
