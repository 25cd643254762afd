"""A TCP relay on loopback that stands in front of a site, and can drop or stall its connections."""

import select
import socket
import threading
from contextlib import suppress

from peerd.site.identity.addresses import Address


class Relay:
    def __init__(self, target):
        self.drop_after_bytes = None
        """Each connection is dropped once it has carried this many."""
        self.dropped = 0
        self.flowing = threading.Event()
        """While it is clear, connections stay open and carry nothing, as in a partition."""
        self.flowing.set()
        self._target = target
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = Address(*self._listener.getsockname())
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.flowing.set()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=[self._listener.accept()[0]], daemon=True).start()

    def _carry(self, near):
        with suppress(OSError), near, socket.create_connection((self._target.host, self._target.port)) as far:
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            carried = 0
            while True:
                source = select.select([near, far], [], [])[0][0]
                self.flowing.wait()
                if not (data := source.recv(1 << 16)):
                    return
                carried += len(data)
                if self.drop_after_bytes and carried > self.drop_after_bytes:
                    self.dropped += 1
                    return
                (far if source is near else near).sendall(data)
