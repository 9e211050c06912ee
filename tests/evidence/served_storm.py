"""A storm whose actors go through a server. The server is killed too, and cuts connections at random.

Run like `evidence.storm`.
"""

import asyncio
import os
import socket
import sys
from importlib import import_module

from evidence import storm
from evidence.actors import Actor
from inbox import Inbox
from inbox._api.tokens import issue_token
from inbox._server.listen import Server

_CUT_SECONDS = 0.1


class Serving(Actor):
    def run(self):
        server = Server(self.inbox, "127.0.0.1", int(self.name))

        def cut():
            if connections := list(server.server_state.connections):
                self.dice.choice(connections).transport.abort()
            asyncio.get_running_loop().call_later(self.dice.random() * _CUT_SECONDS, cut)

        server.serve_forever(cut)


class ServedStorm(storm.Storm):
    def __init__(self, db, folder, seed):
        super().__init__(db, folder, seed)
        with Inbox(db) as inbox:
            os.environ["INBOX_TOKEN"] = issue_token(inbox, "admin", "admin").token
        # Bound but not listening, so that nobody else gets the port while the server is dead.
        self.reserved = socket.socket()
        self.reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reserved.bind(("127.0.0.1", 0))
        self.port = self.reserved.getsockname()[1]
        self.start(Serving, str(self.port), storm.shared_numbers())

    def target(self, role):
        return self.db if role is Serving else f"http://127.0.0.1:{self.port}"

    def is_over(self):
        return all(role is Serving for role, _, _ in self.running.values())


if __name__ == "__main__":
    # An actor that has just started cannot tell a dead server from a wrong URL, and would soon give up.
    import_module("inbox._api.remote_call").FIRST_CONTACT_SECONDS = 30
    # What a server imports as it starts, once here rather than after each of its deaths.
    for name in ("encodings.idna", "uvicorn.loops.asyncio"):
        import_module(name)
    Server(Inbox(sys.argv[1]), "127.0.0.1", 0)._listener.close()
    storm.main(*sys.argv[1:], kind=ServedStorm)
