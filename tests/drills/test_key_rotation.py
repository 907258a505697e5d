"""The runbook's rotation of both signing keys, on two servers that are called all the while."""

import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from tempfile import mkdtemp

import grpc

from shared.rpc.identity import mint_service_token
from tests.drills.test_manual import ROOT, SECTIONS, blocks
from tests.support.installation import Installation
from tests.support.waiting import eventually
from waybill.client.tokens import mint_token
from waybill.v1.media_approval_pb2 import ListMediaEventsRequest
from waybill.v1.media_approval_pb2_grpc import MediaApprovalServiceStub

_RUNBOOK = (ROOT / "docs/runbook.md").read_text("utf-8")
STEPS = blocks(_RUNBOOK.partition("## Rotate a signing key")[2].partition("\n## ")[0], "sh")
ASK = next(line for line in SECTIONS["Set up"].splitlines() if line.startswith("ask()"))


class Operator(ExitStack):
    """One shell that stays open from step to step."""

    def __init__(self, env_file, key):
        super().__init__()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self._shell = self.enter_context(subprocess.Popen(["bash", "-eu"], **pipes))
        self._answers = f"{env_file}\n{key}\n"
        self._shell.stdin.write(f"{ASK}\n")

    def paste(self, step):
        self._shell.stdin.write(f"{step}{self._answers if 'ask ' in step else ''}echo pasted\n")
        assert self._shell.stdout.readline() == "pasted\n"


def tokens(variables):
    """What a backend and the community service send, when they have these secrets."""
    backend = mint_token(
        variables["WAYBILL_JWT_SECRET"], actor="ada", tenant="acme", roles=["operator"]
    )
    return [backend, mint_service_token(variables["WAYBILL_SERVICE_SECRET"], "community", "*")]


class Fleet:
    """Two servers behind a load balancer. A backend and a community service restart with each."""

    def __init__(self, sites, env_file):
        self._sites, self._env_file = sites, env_file
        self._lock = threading.Lock()
        self._stubs, self._tokens = {}, {}
        self.answers = Counter()

    def start(self, site):
        variables = dict(line.split("=") for line in self._env_file.read_text().split())
        site.start("approval serve", **variables)
        with self._lock:
            self._stubs[site] = MediaApprovalServiceStub(site.channel("approval"))
            self._tokens[site] = tokens(variables)

    def restart_one_by_one(self):
        for site in self._sites:
            with self._lock:
                del self._stubs[site]
            site.stop("approval serve")
            self.start(site)
            before = self.answers.total()
            eventually(lambda before=before: self.answers.total() > before + 16)

    def call_each_with(self, bearers):
        for stub in self._stubs.values():
            for token in bearers:
                call = stub.ListMediaEvents.future(
                    ListMediaEventsRequest(), 60, [("authorization", f"Bearer {token}")]
                )
                yield call.code()

    def keep_calling(self, done):
        while not done.wait(0.02):
            with self._lock:
                self.answers.update(self.call_each_with([*chain(*self._tokens.values())]))


def test_both_keys_are_rotated_with_no_failed_call(servers, tmp_path):
    old = {"WAYBILL_JWT_SECRET": "j" * 32, "WAYBILL_SERVICE_SECRET": "s" * 32}
    env_file, own, done = tmp_path / ".env", servers.fresh(), threading.Event()
    # As an editor may leave it, with no newline at the end.
    env_file.write_text("\n".join(f"{name}={value}" for name, value in old.items()))
    with ExitStack() as stack:
        operators = [stack.enter_context(Operator(env_file, key)) for key in ("JWT", "SERVICE")]
        sites = [stack.enter_context(Installation(own, Path(mkdtemp(dir=tmp_path)))) for _ in "ab"]
        assert sites[0].run("approval migrate").returncode == 0
        fleet = Fleet(sites, env_file)
        for site in sites:
            fleet.start(site)
        load = stack.enter_context(ThreadPoolExecutor()).submit(fleet.keep_calling, done)
        stack.callback(done.set)

        for step in STEPS:
            for operator in operators:
                operator.paste(step)
            fleet.restart_one_by_one()

        done.set()
        load.result()
        assert set(fleet.answers) == {grpc.StatusCode.OK}
        assert list(fleet.call_each_with(tokens(old))) == [grpc.StatusCode.UNAUTHENTICATED] * 4
