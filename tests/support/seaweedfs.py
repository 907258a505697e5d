"""A real SeaweedFS on loopback, with the keys that docs/stores.md gives it."""

import io
import json
import os
import signal
from functools import partial

import urllib3
from minio import Minio
from minio.error import MinioException

from tests.support.waiting import eventually
from waybill.devstack.ports import HOST, Ports
from waybill.devstack.programs import install_programs
from waybill.devstack.supervisor import Program

_LISTENERS = ("master", "volume", "filer")


class SeaweedFs:
    def __init__(self, supervisor, folder, store):
        self._supervisor, self._folder, self._store = supervisor, folder, store
        self._ports = ports = Ports(any_free=True)
        self._rights = {store.administrator: ["Admin", "Read", "Write", "List"]}
        folder.mkdir()
        self._write_identities()
        options = {
            "ip": HOST,
            "dir": ".",
            **{f"{name}.port": ports.port(name) for name in _LISTENERS},
            **{f"{name}.port.grpc": ports.port(f"{name} grpc") for name in (*_LISTENERS, "s3")},
            "master.telemetry": "false",
            "master.peers": "none",
            # Each bucket takes a volume.
            "master.volumeSizeLimitMB": 256,
            "volume.max": 1000,
            "volume.minFreeSpace": "100MiB",
            "filer.localSocket": "filer.sock",
            "s3": "true",
            "s3.port": store.endpoint.partition(":")[2],
            "s3.port.iceberg": 0,
            "s3.localSocket": "s3.sock",
            "s3.config": "identities.json",
        }
        weed = install_programs(("seaweedfs",)) / "weed"
        self.program = Program(
            "seaweedfs",
            [weed, "server", *(f"-{name}={value}" for name, value in options.items())],
            {"HOME": str(folder), "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"},
            is_ready=lambda: self._can(store.administrator, Minio.list_buckets),
            cwd=folder,
            stop_signal=signal.SIGKILL,
        )

    def provision(self, accounts):
        for account in accounts:
            bucket = account.bucket
            self._client(self._store.administrator).make_bucket(bucket)
            self._rights[account.key] = [f"{each}:{bucket}" for each in ("Read", "Write", "List")]
            self._rights[account.read_key] = [f"Read:{bucket}"]
            if account.upload_key:
                self._rights[account.upload_key] = [f"Write:{bucket}/originals/*"]
        self._write_identities()
        os.kill(self._supervisor.pids()["seaweedfs"], signal.SIGHUP)
        for account in accounts:
            eventually(partial(self._can, account.key, partial(_write, bucket=account.bucket)), 90)

    def _write_identities(self):
        identities = [
            {
                "name": key.access_key,
                "credentials": [{"accessKey": key.access_key, "secretKey": key.secret_key}],
                "actions": actions,
            }
            for key, actions in self._rights.items()
        ]
        (self._folder / "identities.json").write_text(json.dumps({"identities": identities}))

    def _client(self, key):
        http = urllib3.PoolManager(retries=False, timeout=30)
        login = (self._store.endpoint, key.access_key, key.secret_key)
        return Minio(*login, secure=False, region="us-east-1", http_client=http)

    def _can(self, key, act):
        try:
            act(self._client(key))
        except (MinioException, urllib3.exceptions.HTTPError):
            return False
        return True


def _write(s3, bucket):
    """A bucket's first write waits for a volume, which can take a new server many seconds."""
    s3.put_object(bucket, "probe", io.BytesIO(bytes(2048)), 2048)
    s3.remove_object(bucket, "probe")
