"""A running board, which acts as the leader."""

import html
import queue
import re
import threading
from urllib.parse import urlsplit

import httpx

from inbox._board.server import BoardServer, listen_on
from support import PATIENCE


class Board:
    """An `inbox board` process."""

    def __init__(self, cli, port=0, agent="leader", **options):
        who = ["--agent", agent] if agent else []
        self.process = cli.start("board", "--no-open", "--port", port, *who, json=False, **options)
        url = self.process.stdout.readline().decode().removesuffix("\n")
        assert url, self.process.answer().stderr
        self._sign_in(url)

    def _sign_in(self, url):
        self.url, self.port = url, urlsplit(url).port
        self.origin = f"http://127.0.0.1:{self.port}"
        self.http = self.stranger()
        assert self.http.get(self.url).status_code == 303

    def stranger(self):
        return httpx.Client(base_url=self.origin, trust_env=False, verify=False, timeout=PATIENCE)

    def html(self, path, **query):
        response = self.http.get(path, params=query)
        assert response.status_code == 200, response.text
        return response.text

    def text(self, path, **query):
        """The words in the page's main part."""
        main = re.search("<main.*</main>", self.html(path, **query), re.DOTALL)[0]
        return " ".join(
            html.unescape(re.sub("<[^>]*>", " ", main.replace("<mark>", "").replace("</mark>", ""))).split()
        )

    def listed(self, **query):
        return re.findall(r'<li id="(thr_\w+)"', self.html("/threads", **query))

    def act(self, action, accept="application/json", **fields):
        return self.http.post(
            f"/actions/{action}", data=fields, headers={"origin": self.origin, "accept": accept}
        )

    def open(self, page, path="/"):
        """Returns once the page follows the log."""
        cookies = [
            {"name": name, "value": value, "url": self.origin} for name, value in self.http.cookies.items()
        ]
        page.context.add_cookies(cookies)
        page.goto(self.origin + path)
        page.locator("#connection[data-state=Live]").wait_for()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.http.close()


class BoardHere(Board):
    """The same server in this process, where it starts at once and follows the `clock` fixture."""

    def __init__(self, inbox, port=0, listener=None):
        listener, announced = listener or listen_on("127.0.0.1", port), queue.Queue()
        # So `url` is always an address that has not been used.
        self._server = BoardServer(inbox, listener, announced.put, lambda url: setattr(self, "url", url))
        self._thread = threading.Thread(target=self._server.run, args=([listener],))
        self._thread.start()
        self._sign_in(announced.get(timeout=PATIENCE).shown)

    def stop(self):
        self._server.should_exit = True
        self._thread.join()

    def __exit__(self, *exception):
        super().__exit__()
        self.stop()
