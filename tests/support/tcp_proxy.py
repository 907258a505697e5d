"""A TCP proxy on loopback that takes a local server away from its clients, and gives it back.

with TcpProxy(postgres_port) as proxy:
    with proxy.down():       # connections are closed, and new ones too
    with proxy.silent():     # nothing is passed on; those connections stay dead afterwards
"""

import select
import socket
import threading
from contextlib import contextmanager, suppress


class _Connection:
    def __init__(self, client, lost):
        self.client, self.lost = client, lost
        self.listens = False


class TcpProxy:
    def __init__(self, upstream_port):
        self._upstream = ("127.0.0.1", upstream_port)
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.port = self._listener.getsockname()[1]
        self._lock = threading.Lock()
        self._connections = set()
        self._fault = None
        threading.Thread(target=self._accept, daemon=True).start()

    def in_place_of_upstream(self, address):
        return address.replace(f"127.0.0.1:{self._upstream[1]}", f"127.0.0.1:{self.port}")

    def down(self):
        return self._having("down")

    def silent(self):
        """As when a server's host vanishes, but with TCP itself noticing nothing."""
        return self._having("silent")

    def listeners(self):
        """How many working connections have sent Postgres a LISTEN."""
        with self._lock:
            return sum(each.listens and not each.lost for each in self._connections)

    @contextmanager
    def _having(self, fault):
        with self._lock:
            self._fault = fault
            for connection in self._connections:
                connection.lost = True
                if fault == "down":
                    _shut(connection.client)
        try:
            yield
        finally:
            self._fault = None

    def _accept(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                with self._lock:
                    if self._fault == "down":
                        client.close()
                        continue
                    self._connections.add(connection := _Connection(client, bool(self._fault)))
                threading.Thread(target=self._relay, args=(connection,), daemon=True).start()

    def _relay(self, connection):
        client = connection.client
        with suppress(OSError), client, socket.create_connection(self._upstream) as server:
            poller = select.poll()
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                poller.register(end, select.POLLIN)
            while True:
                from_client = poller.poll()[0][0] == client.fileno()
                if connection.lost:
                    # Not even the server's closing gets through.
                    while client.recv(65536):
                        pass
                    break
                source, sink = (client, server) if from_client else (server, client)
                if not (data := source.recv(65536)):
                    break
                connection.listens |= from_client and b"LISTEN " in data
                sink.sendall(data)
        with self._lock:
            self._connections.discard(connection)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        _shut(self._listener)
        self._listener.close()
        with self.down():
            pass


def _shut(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
