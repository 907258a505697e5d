import os
import signal
import subprocess
import sys

import pytest

from tests.support.stack import is_alive
from tests.support.waiting import eventually
from waybill.devstack.errors import StackError
from waybill.devstack.supervisor import Program, Supervisor

# Ready once it has written its own id and its child's.
SERVER = "sleep 600 & echo $$ $! > $NAME.new; mv $NAME.new $NAME.ids; wait"


@pytest.fixture
def supervisor(tmp_path):
    supervisor = Supervisor(tmp_path / "logs")
    yield supervisor
    supervisor.stop()


@pytest.fixture
def shell(tmp_path):
    def program(name, script=SERVER, **options):
        options.setdefault("is_ready", (tmp_path / f"{name}.ids").exists)
        environment = {"PATH": os.environ["PATH"], "NAME": name}
        return Program(name, ["/bin/sh", "-c", script], environment, cwd=tmp_path, **options)

    return program


def ids(tmp_path, name):
    return [int(pid) for pid in (tmp_path / f"{name}.ids").read_text().split()]


def wait_until_gone(pids):
    eventually(lambda: not any(map(is_alive, pids)))


def test_a_killed_server_is_restarted_without_its_old_children(supervisor, shell, tmp_path):
    supervisor.run(shell("api"))
    first = ids(tmp_path, "api")

    os.kill(first[0], signal.SIGKILL)

    eventually(lambda: ids(tmp_path, "api") != first)
    assert supervisor.pids() == {"api": ids(tmp_path, "api")[0]}
    wait_until_gone(first)


def test_restarts_go_on_while_a_server_that_once_worked_keeps_failing(supervisor, shell, tmp_path):
    supervisor.run(shell("api", f"test -e broken && echo failing && exit 1; {SERVER}"))
    first = ids(tmp_path, "api")
    (tmp_path / "broken").touch()

    os.kill(first[0], signal.SIGKILL)
    eventually(lambda: (tmp_path / "logs/api.log").read_text().count("failing") >= 3)
    (tmp_path / "broken").unlink()

    assert eventually(lambda: ids(tmp_path, "api") != first)


@pytest.mark.parametrize("status", [0, 3])
def test_a_server_that_ends_before_it_is_ready_is_quoted_from_this_run_only(
    supervisor, shell, tmp_path, status
):
    (tmp_path / "logs/api.log").write_text("from last week\n")

    with pytest.raises(StackError) as raised:
        supervisor.run(shell("slow", "sleep 600"), shell("api", f"echo bad kind; exit {status}"))

    headline, *quoted = str(raised.value).splitlines()
    assert headline.startswith(f"api ended with status {status}")
    assert quoted == ["  bad kind"]
    assert "api" not in supervisor.pids()


def test_a_task_runs_once_and_fails_by_its_status(supervisor, shell, tmp_path):
    supervisor.run(shell("migrate", "echo done", is_ready=None))
    with pytest.raises(StackError, match="other ended with status 1"):
        supervisor.run(shell("other", "exit 1", is_ready=None))

    assert (tmp_path / "logs/migrate.log").read_text() == "done\n"


def test_a_missing_program_is_named(supervisor, tmp_path):
    with pytest.raises(StackError, match=r"api could not be started: .*absent"):
        supervisor.run(Program("api", [tmp_path / "absent"], {}))


def test_a_server_that_never_gets_ready_is_given_up_on(supervisor, shell):
    silent = shell("api", "sleep 600")
    supervisor.start(silent)
    with pytest.raises(StackError, match="api was not ready"):
        supervisor.wait_for(silent, timeout=0.1)


def test_services_finish_draining_before_their_servers_stop_even_if_paused(
    supervisor, shell, tmp_path
):
    supervisor.run(
        shell("database", f"trap 'echo database >> order; exit' TERM; {SERVER}", stop_order=1),
        shell("api", f"trap 'sleep 0.3; echo api >> order; exit' TERM; {SERVER}"),
    )
    os.kill(supervisor.pids()["api"], signal.SIGSTOP)

    supervisor.stop()

    assert (tmp_path / "order").read_text().split() == ["api", "database"]


def test_a_server_that_ignores_the_request_to_stop_is_killed(supervisor, shell, tmp_path):
    supervisor.run(shell("api", f"trap '' TERM; {SERVER}", stop_seconds=0.1))

    supervisor.stop()

    wait_until_gone(ids(tmp_path, "api"))


def test_killing_the_supervisor_leaves_no_process_and_no_stale_file(tmp_path):
    script = f"""
import os, pathlib, time
from waybill.devstack.supervisor import Program, Supervisor
supervisor = Supervisor(pathlib.Path("logs"), remove_at_exit=[pathlib.Path("stack.json")])
command, ready = ["/bin/sh", "-c", {SERVER!r}], pathlib.Path("api.ids").exists
supervisor.run(Program("api", command, os.environ | {{"NAME": "api"}}, ready))
pathlib.Path("stack.json").touch()
time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as process:
        try:
            eventually((tmp_path / "stack.json").exists)
        finally:
            process.kill()

    wait_until_gone(ids(tmp_path, "api"))
    assert not (tmp_path / "stack.json").exists()
