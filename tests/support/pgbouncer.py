"""A real PgBouncer in transaction mode: the one on the PATH, or else Debian's, unpacked.

with PgBouncer(servers.database_url, default_pool_size=2) as pooler:
    pooler.in_front_of(url)      # the same login and database, through it
    pooler.environment(url)      # a service's variables, with that URL as the direct one
"""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from tests.support.tool_cache import cached
from waybill.devstack.ports import HOST, Ports
from waybill.devstack.probes import postgres_answers
from waybill.devstack.supervisor import Program, Supervisor

_DEBIAN_PACKAGES = Path(__file__).with_name("pgbouncer-packages.txt")


class PgBouncer(ExitStack):
    """It looks up logins in Postgres, as the administrator whose URL it is given."""

    def __init__(self, administrator_url, **settings):
        super().__init__()
        self._administrator = urlsplit(administrator_url)
        self._ports = Ports(any_free=True)
        self.address = self._ports.address("pgbouncer")
        self._settings = {
            "listen_addr": HOST,
            "listen_port": self._ports.port("pgbouncer"),
            "unix_socket_dir": "",
            "auth_type": "scram-sha-256",
            "auth_file": "users.txt",
            "auth_user": self._administrator.username,
            "admin_users": self._administrator.username,
            "pool_mode": "transaction",
            "max_client_conn": 500,
            # Whoever relies on a session is found out at once: it is another, and wiped.
            "server_round_robin": 1,
            "server_reset_query_always": 1,
            "server_idle_timeout": 5,
            "server_login_retry": 1,
            **({"user": "nobody"} if os.geteuid() == 0 else {}),
            **settings,
        }

    def __enter__(self):
        with ExitStack() as cleanup:
            self._folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            self._folder.chmod(0o755)
            login = self._administrator
            (self._folder / "users.txt").write_text(f'"{login.username}" "{login.password}"\n')
            self._configure()
            supervisor = Supervisor(self._folder / "logs")
            cleanup.callback(supervisor.stop)
            program, environment = _installed()
            supervisor.run(
                Program(
                    "pgbouncer",
                    [program, "pgbouncer.ini"],
                    environment,
                    is_ready=partial(postgres_answers, self.in_front_of(login.geturl())),
                    cwd=self._folder,
                    stop_signal=signal.SIGKILL,
                )
            )
            self.push(cleanup.pop_all())
        return self

    def in_front_of(self, url):
        return url.replace(f"@{HOST}:{urlsplit(url).port}/", f"@{self.address}/")

    def environment(self, url):
        return {"WAYBILL_DATABASE_URL": self.in_front_of(url), "WAYBILL_DATABASE_DIRECT_URL": url}

    def command(self, text):
        """Run a command of its console."""
        url = self.in_front_of(self._administrator._replace(path="/pgbouncer").geturl())
        with psycopg.connect(url, autocommit=True) as console:
            cursor = console.execute(text)
            return cursor.fetchall() if cursor.description else None

    def _configure(self):
        databases = f"* = host={HOST} port={self._administrator.port}"
        lines = [f"{name} = {value}" for name, value in self._settings.items()]
        text = "\n".join(["[databases]", databases, "[pgbouncer]", *lines, ""])
        (self._folder / "pgbouncer.ini").write_text(text)


def _installed():
    """The program, and the variables that it needs. conda-forge has no build of it."""
    if found := shutil.which("pgbouncer"):
        return found, {}
    folder = cached("pgbouncer", _DEBIAN_PACKAGES, _unpack)
    libraries = os.pathsep.join(map(str, folder.glob("usr/lib/*-linux-*")))
    return folder / "usr/sbin/pgbouncer", {"LD_LIBRARY_PATH": libraries}


def _unpack(folder):
    script = Path(__file__).parents[2] / ".ci/unpack-debian"
    subprocess.run([script, folder, *_DEBIAN_PACKAGES.read_text().split()], check=True)
