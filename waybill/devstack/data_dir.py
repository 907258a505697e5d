"""The folder that holds a stack's data, secrets and logs, and its `stack.json`."""

import fcntl
import hmac
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from waybill.devstack.errors import StackError

DEFAULT_DATA_DIR = Path(".waybill")


@dataclass(frozen=True)
class StackInfo:
    """The content of `stack.json`. docs/local-stack.md describes each key."""

    community: str
    approval: str
    inbox: str
    grpcurl: str
    jwt_secret: str = field(repr=False)
    service_secret: str = field(repr=False)
    inbox_secret: str = field(repr=False)
    database_url: str = field(repr=False)
    s3: dict[str, str] = field(repr=False)
    apis: dict[str, str]
    metrics: dict[str, str]
    pids: dict[str, int]
    # A stack that an earlier release runs has none.
    console: str = ""


class DataDir:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.logs = self.path / "logs"
        self.stack_file = self.path / "stack.json"
        self.channels_file = self.path / "channels.generated.toml"
        self._seed_file = self.path / "seed"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Create the folder if need be, and keep other stacks out of it."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.path / "lock").open("a+") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                lock.seek(0)
                raise StackError(
                    f"a stack is already running in {self.path} (process {lock.read()}): "
                    "stop it, or pass another --data-dir"
                ) from None
            lock.truncate(0)
            print(os.getpid(), end="", file=lock, flush=True)
            self.stack_file.unlink(missing_ok=True)
            if not self._seed_file.exists():
                _write_private(self._seed_file, secrets.token_hex(32))
            yield

    def secret(self, purpose: str) -> str:
        """A secret that is the same on every run, and that tells nothing about the others."""
        digest = hmac.new(self._seed_file.read_bytes(), purpose.encode(), "sha256")
        return digest.hexdigest()[:40]  # Some S3 clients take no longer key.

    def publish(self, info: StackInfo) -> None:
        _write_private(self.stack_file, json.dumps(asdict(info), indent=2) + "\n")

    def info(self) -> StackInfo:
        try:
            return StackInfo(**json.loads(self.stack_file.read_bytes()))
        except FileNotFoundError:
            raise StackError(
                f"no stack is running in {self.path}: start `waybill dev`, or pass its --data-dir"
            ) from None
        except (ValueError, TypeError):
            raise StackError(f"{self.stack_file} is damaged: restart `waybill dev`") from None


def _write_private(path: Path, text: str) -> None:
    # Every command imports this module, and most would load gRPC for nothing.
    from waybill.client.private_files import write_private

    write_private(path, text)
