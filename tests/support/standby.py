"""A Postgres that can fail over to a real standby: a base backup that streams, and is promoted.

with closing(FailingOver(programs, folder, ports, password)) as cluster:
    cluster.start()
    cluster.add_standby()
    with cluster.failing_over() as port:    # the primary is dead, and the standby still read-only
        ...                                 # send the clients to `port`
"""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

import psycopg

from tests.support.waiting import eventually
from waybill.devstack import probes
from waybill.devstack.servers import LocalPostgres
from waybill.devstack.supervisor import Supervisor

_PATIENCE_SECONDS = 300


class _Node(NamedTuple):
    postgres: LocalPostgres
    supervisor: Supervisor
    folder: Path
    port: int


class FailingOver:
    def __init__(self, programs, folder, ports, password):
        self._programs, self._folder = programs, folder
        self._ports, self._password = ports, password
        self._numbers = count(1)
        # The primary first.
        self._nodes = []

    @property
    def primary(self):
        return self._nodes[0].postgres

    @property
    def port(self):
        return self._nodes[0].port

    def start(self):
        self._start(self._new_folder())

    def restart(self, signal_number):
        supervisor = self._nodes[0].supervisor
        old_pid = supervisor.pids()["postgres"]
        os.kill(old_pid, signal_number)
        eventually(
            lambda: (
                supervisor.pids().get("postgres", old_pid) != old_pid
                and probes.postgres_answers(self.primary.url("postgres"))
            ),
            _PATIENCE_SECONDS,
            interval=0.2,
        )

    def add_standby(self):
        """Returns once no commit is acknowledged that the standby lacks."""
        url, folder = self.primary.url("postgres"), self._new_folder()
        options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"]
        # Or else a checkpoint could remove what the standby has yet to fetch.
        options += ["--create-slot", "--slot=standby"]
        backup = [self._programs / "pg_basebackup", "--dbname", url, "--pgdata", folder, *options]
        subprocess.run(backup, check=True, timeout=_PATIENCE_SECONDS)
        owner = self._nodes[0].folder.stat()
        for path in (folder, *folder.rglob("*")):
            os.chown(path, owner.st_uid, owner.st_gid)
        self._start(folder)
        with psycopg.connect(url, autocommit=True) as conn:
            # Set after the backup, so that the standby will not wait for one of its own.
            conn.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
            conn.execute("SELECT pg_reload_conf()")
            in_step = "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'"
            eventually(lambda: conn.execute(in_step).fetchone(), _PATIENCE_SECONDS)
            # It is the checkpointer that makes commits wait, once it has read the setting.
            conn.execute("CHECKPOINT")
            # This commit waits until the standby has all the earlier ones too.
            conn.execute("SELECT pg_logical_emit_message(true, 'standby', '')")

    @contextmanager
    def failing_over(self):
        old = self._nodes.pop(0)
        # Unlike SIGKILL, this ends every backend at once, as the loss of a host does.
        os.kill(old.supervisor.pids()["postgres"], signal.SIGQUIT)
        old.supervisor.stop()
        yield self.port
        with psycopg.connect(self.primary.url("postgres"), autocommit=True) as conn:
            assert conn.execute("SELECT pg_promote(true, %s)", [_PATIENCE_SECONDS]).fetchone()[0]
        shutil.rmtree(old.folder)

    def close(self):
        for node in self._nodes:
            node.supervisor.stop()

    def _new_folder(self):
        return self._folder / f"postgres-{next(self._numbers)}"

    def _start(self, folder):
        port = self._ports.port(folder.name)
        postgres = LocalPostgres(self._programs, folder, port, self._password)
        supervisor = Supervisor(folder.with_suffix(".logs"))
        self._nodes.append(_Node(postgres, supervisor, folder, port))
        postgres.start(supervisor)
