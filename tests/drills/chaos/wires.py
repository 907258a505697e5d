"""A TCP proxy on loopback whose connections can be cut, stalled or robbed of a reply."""

import multiprocessing
import os
import socket
import threading
import time
from contextlib import contextmanager, suppress
from multiprocessing.managers import BaseManager

HOST = "127.0.0.1"


class Wire:
    def __init__(self, upstream_port):
        self._upstream_port = upstream_port
        self._listener = socket.create_server((HOST, 0), backlog=512)
        self._links = set()
        self._flowing = threading.Event()
        self._flowing.set()
        self._losing = threading.Condition()
        self._doomed_text, self._replies_to_lose = b"", 0
        threading.Thread(target=self._accept, daemon=True).start()

    def address(self):
        return f"{HOST}:{self._listener.getsockname()[1]}"

    def lead_to(self, upstream_port):
        self._upstream_port = upstream_port

    def cut(self):
        """End every open connection. Returns how many there were."""
        links = self._links.copy()
        for link in links:
            _shut(*link)
        return len(links)

    def stall(self, seconds):
        """Deliver nothing for a while, and then everything, also what its sender has given up."""
        self._flowing.clear()
        time.sleep(seconds)
        self._flowing.set()

    def lose_replies(self, containing, times, patience):
        """Cut connections in place of delivering such a reply. Returns how many were lost."""
        with self._losing:
            self._doomed_text, self._replies_to_lose = containing, times
            self._losing.wait_for(lambda: not self._replies_to_lose, patience)
            lost, self._replies_to_lose = times - self._replies_to_lose, 0
        return lost

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._connect, args=(near,), daemon=True).start()

    def _connect(self, near):
        upstream = (HOST, self._upstream_port)
        with near, suppress(OSError), socket.create_connection(upstream) as far:
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._links.add((near, far))
            requests = threading.Thread(target=self._pump, args=(near, far, False), daemon=True)
            requests.start()
            self._pump(far, near, True)
            requests.join()
            self._links.discard((near, far))

    def _pump(self, source, sink, are_replies):
        with suppress(OSError):
            while data := source.recv(256 * 1024):
                self._flowing.wait()
                if are_replies and self._replies_to_lose and self._loses(data):
                    break
                sink.sendall(data)
        _shut(source, sink)

    def _loses(self, data):
        with self._losing:
            if not self._replies_to_lose or self._doomed_text not in data:
                return False
            self._replies_to_lose -= 1
            self._losing.notify()
            return True


class _Host(BaseManager):
    pass


_Host.register("Wire", Wire)


@contextmanager
def wire_to(port):
    """In a process and a session of its own. In the drill's, every packet would wait behind the
    clients' threads for Python's lock, and share their turns at the processor."""
    host = _Host(ctx=multiprocessing.get_context("spawn"))
    host.start(_stand_apart)
    with host:
        yield host.Wire(port)


def _stand_apart():
    def end_with_the_drill():
        multiprocessing.parent_process().join()
        os._exit(0)

    os.setsid()
    threading.Thread(target=end_with_the_drill, daemon=True).start()


def _shut(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
