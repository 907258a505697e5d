"""Reads an inbox and sets its faults, from any machine that can reach it."""

from typing import Any, Literal
from urllib.parse import quote, urlencode

import urllib3

Behaviour = Literal["refuse", "stall", "hang_up", "error"]


class Inbox:
    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        self._http = urllib3.PoolManager(timeout=30, maxsize=8)

    def messages(
        self, destination: str | None = None, post_id: str | None = None, type: str | None = None
    ) -> list[dict[str, Any]]:
        """Oldest first, each with `type`, `webhook_id`, `message_id`, `receive_time` and `data`."""
        filters = {"destination": destination, "post_id": post_id, "type": type}
        query = urlencode({name: value for name, value in filters.items() if value is not None})
        return list(self._request("GET", f"/messages?{query}"))

    def set_fault(
        self,
        destination: str,
        behaviour: Behaviour,
        *,
        status: int | None = None,
        retry_after: int | None = None,
        seconds: float | None = None,
        times: int | None = None,
    ) -> None:
        """Misbehave on the next `times` requests for `destination`, or until cleared."""
        fault = {
            "behaviour": behaviour,
            "status": status,
            "retry_after": retry_after,
            "seconds": seconds,
            "times": times,
        }
        self._request("PUT", f"/faults/{quote(destination, safe='')}", fault)

    def clear_fault(self, destination: str) -> None:
        """Behave again, and answer the requests that are stalled."""
        self._request("DELETE", f"/faults/{quote(destination, safe='')}")

    def _request(self, method: str, path: str, body: object = None) -> Any:
        response = self._http.request(method, self.url + path, json=body)
        if response.status != 200:
            raise ValueError(f"the inbox answered {response.status}: {response.data.decode()}")
        return response.json()
