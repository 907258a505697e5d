"""Chooses the loopback ports that a stack listens on."""

import random
import socket
import weakref

from waybill.devstack.errors import StackError

HOST = "127.0.0.1"

USUAL_PORTS = {
    "community_api": 50051,
    "approval_api": 50052,
    "minio": 9000,
    "postgres": 15432,
    "inbox": 18080,
    "console": 18000,
    "community_api metrics": 19101,
    "community_worker metrics": 19102,
    "approval_api metrics": 19103,
    "approval_worker metrics": 19104,
}

# Below the range that the kernel lends to outgoing connections, one of which could otherwise
# take a port while its process is being restarted.
_SPARE_PORTS = range(20000, 32768)


class Ports:
    """Gives each listener a port, and the same one whenever it asks again."""

    def __init__(self, *, any_free: bool) -> None:
        self._usual = {} if any_free else USUAL_PORTS
        self._given: dict[str, int] = {}

    def address(self, listener: str) -> str:
        return f"{HOST}:{self.port(listener)}"

    def port(self, listener: str) -> int:
        if listener not in self._given:
            self._given[listener] = self._choose(listener)
        return self._given[listener]

    def _choose(self, listener: str) -> int:
        if usual := self._usual.get(listener):
            if not _is_free(usual):
                raise StackError(
                    f"port {usual}, for {listener}, is in use: stop what listens there, "
                    "or pass --free-ports"
                )
            return usual
        # Not the module's generator: two stacks under one seed would choose the same ports.
        for port in random.SystemRandom().sample(_SPARE_PORTS, 200):
            if self._reserve(port):
                return port
        raise StackError(f"found no free port on {HOST} for {listener}")

    def _reserve(self, port: int) -> bool:
        """Keep other stacks from choosing the port while its process is not listening."""
        holder = socket.socket()
        try:
            holder.bind((HOST, port))
        except OSError:
            holder.close()
            return False
        # Set after the bind, this lets a server in and still keeps another holder out.
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        weakref.finalize(self, holder.close)
        return True


def _is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True
