"""Sets up the demo's stack, runs the story on it and clears away what was temporary."""

import os
import tempfile
from pathlib import Path

import urllib3

from waybill.client import Client, WaybillError
from waybill.demo.clip import make_clip
from waybill.demo.story import LEASE_SECONDS, Story
from waybill.devstack.errors import StackError
from waybill.devstack.stack import DevStack

_SEND_TIMEOUT_SECONDS = 4


def run_demo(file: Path | None, data_dir: Path | None) -> None:
    with tempfile.TemporaryDirectory(prefix="waybill-demo-") as name:
        folder = Path(name)
        data_dir = data_dir or folder / "stack"
        with DevStack(data_dir, free_ports=True, environment=_settings(folder)) as stack:
            info = stack.info
            with Client(community=info.community, approval=info.approval, token="") as client:
                try:
                    Story(stack, client).tell(file or make_clip(folder))
                except WaybillError as error:
                    cause = error.reason or type(error).__name__
                    raise StackError(f"this step failed with {cause}: {error}") from None
                except urllib3.exceptions.HTTPError as error:
                    raise StackError(f"this step failed with {type(error).__name__}") from None


def _settings(folder: Path) -> dict[str, str]:
    # The user's own settings may name a real database, bucket or chat.
    unset = {name: "" for name in os.environ if name.upper().startswith("WAYBILL_")}
    return unset | {
        "WAYBILL_LEASE_SECONDS": str(LEASE_SECONDS),
        "WAYBILL_SEND_TIMEOUT_SECONDS": str(_SEND_TIMEOUT_SECONDS),
        "WAYBILL_SHUTDOWN_GRACE_SECONDS": "1",
        # What a killed worker leaves behind then goes with the rest.
        "TMPDIR": str(folder),
    }
