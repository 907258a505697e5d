"""Every message that the inbox has accepted, in a file of JSON lines."""

import json
import os
import threading
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from waybill.devstack.errors import StackError

Message = dict[str, Any]

_OPENING = b'{"type": '


class Record:
    """Keeps duplicates: it is the evidence of how often each message was sent."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        path.touch(mode=0o600)
        *lines, unfinished = path.read_bytes().split(b"\n")
        if not all(_OPENING.startswith(line[: len(_OPENING)]) for line in (*lines, unfinished)):
            raise StackError(f"{path} is not a file that the inbox wrote")
        try:
            self._messages: list[Message] = [json.loads(line) for line in lines]
        except ValueError:
            raise StackError(f"{path} is damaged: move it away") from None
        if unfinished:  # The inbox died while writing this one, and so never acknowledged it.
            os.truncate(path, path.stat().st_size - len(unfinished))

    def add(self, type: str, webhook_id: str, data: dict[str, Any]) -> str:
        with self._lock:
            message_id = f"message-{len(self._messages) + 1}"
            message = {
                "type": type,
                "webhook_id": webhook_id,
                "message_id": message_id,
                "receive_time": datetime.now(UTC).isoformat(),
                "data": data,
            }
            with self._path.open("a") as file:
                file.write(json.dumps(message) + "\n")
            self._messages.append(message)
        return message_id

    def find(
        self, destination: str | None = None, post_id: str | None = None, type: str | None = None
    ) -> list[Message]:
        with self._lock:
            messages = list(self._messages)
        return [
            message
            for message in messages
            if destination in (None, message["data"].get("destination"))
            and post_id in (None, message["data"].get("post_id"))
            and type in (None, message["type"])
        ]
