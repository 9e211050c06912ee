"""A TCP relay in front of a test's own cluster, which can fail as a network does."""

import socket
import threading
from contextlib import suppress


class Relay:
    """`relay.on(text, act)` calls `act(link, data)`, once, in place of forwarding what holds the text."""

    def __init__(self, port):
        self._server_port = port
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.port = self._socket.getsockname()[1]
        self.is_down = False
        self._traps, self._links = [], []
        threading.Thread(target=self._accept, daemon=True).start()

    def on(self, text, act):
        self._traps.append((text, act))

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._socket.accept()[0]
                with suppress(ConnectionRefusedError):
                    if not self.is_down:
                        self._links.append(Link(client, self._server_port, self._traps))
                        continue
                client.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for each in (self._socket, *(end for link in self._links for end in (link.client, link.server))):
            hang_up(each)
            each.close()


def hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


class Link:
    def __init__(self, client, port, traps):
        self.client, self.server = client, socket.create_connection(("127.0.0.1", port))
        self.is_mute = False  # the server's answers are dropped
        self.dropped = b""
        self._traps = traps
        for pump in (self._to_server, self._to_client):
            threading.Thread(target=pump, daemon=True).start()

    def cut(self):
        hang_up(self.client)
        hang_up(self.server)

    def _to_server(self):
        with suppress(OSError):
            while data := self.client.recv(1 << 16):
                if self._traps and self._traps[0][0] in data:
                    self._traps.pop(0)[1](self, data)
                    return
                self.server.sendall(data)
        self.cut()

    def _to_client(self):
        with suppress(OSError):
            while data := self.server.recv(1 << 16):
                if self.is_mute:
                    self.dropped += data
                else:
                    self.client.sendall(data)
        self.cut()
