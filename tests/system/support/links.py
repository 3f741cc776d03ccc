"""A link to PostgreSQL that can go silent, as a frozen replica or a broken network makes it."""

import socket
import threading
from contextlib import suppress

from .server import Server


class Link(Server):
    """Passes bytes between a socket in `folder` and the server's."""

    def __init__(self, server, folder):
        self.target = str(server.folder / ".s.PGSQL.5432")
        self.is_working = threading.Event()
        self.is_working.set()
        self.marker = None
        folder.mkdir(exist_ok=True)
        self.folder = folder
        super().__init__(address=str(folder / ".s.PGSQL.5432"))

    def cut_at(self, marker):
        """Goes silent halfway through the next marker that is sent to the server."""
        self.marker = marker

    def mend(self):
        self.marker = None
        self.is_working.set()

    def answer_requests(self, peer, stream):
        self.is_working.wait()
        with socket.socket(socket.AF_UNIX) as server:
            server.connect(self.target)
            up = threading.Thread(target=self.carry, args=(peer, server, True), daemon=True)
            up.start()
            self.carry(server, peer, False)
            up.join()

    def carry(self, sender, receiver, is_upward):
        with suppress(OSError):
            while data := sender.recv(65536):
                if is_upward and (marker := self.marker) and marker in data:
                    middle = data.index(marker) + len(marker) // 2
                    self.is_working.clear()
                    receiver.sendall(data[:middle])
                    data = data[middle:]
                self.is_working.wait()
                receiver.sendall(data)
        self.is_working.wait()
        with suppress(OSError):
            receiver.shutdown(socket.SHUT_RDWR)

    def stop(self):
        self.mend()
        super().stop()
