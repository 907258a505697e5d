"""The ways in which the inbox can be told to misbehave."""

import threading
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict, Field

from waybill.devstack.inbox.client import Behaviour


class Fault(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    behaviour: Behaviour
    status: int | None = Field(None, ge=300, le=599)
    retry_after: int | None = Field(None, ge=0)
    seconds: float | None = Field(None, ge=0, le=24 * 3600)
    times: int | None = Field(None, ge=1)


@dataclass
class _Rehearsal:
    fault: Fault
    cleared: threading.Event
    uses: int = 0


class Faults:
    """At most one fault for each destination."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._rehearsals: dict[str, _Rehearsal] = {}

    def set(self, destination: str, fault: Fault) -> None:
        with self._lock:
            # Requests that an earlier fault stalled must still hear when this one is cleared.
            earlier = self._rehearsals.get(destination)
            cleared = earlier.cleared if earlier else threading.Event()
            self._rehearsals[destination] = _Rehearsal(fault, cleared)

    def clear(self, destination: str) -> None:
        with self._lock:
            if rehearsal := self._rehearsals.pop(destination, None):
                rehearsal.cleared.set()

    def take(self, destination: str) -> tuple[Fault, threading.Event] | None:
        """The fault for one request, if any, and the event that clearing it sets."""
        with self._lock:
            rehearsal = self._rehearsals.get(destination)
            if rehearsal is None or rehearsal.uses == rehearsal.fault.times:
                return None
            rehearsal.uses += 1
            return rehearsal.fault, rehearsal.cleared
