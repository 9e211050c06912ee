"""A running `inbox board`, which acts as the leader."""

import html
import re
from urllib.parse import urlsplit

import httpx

from support import PATIENCE


class Board:
    def __init__(self, cli, port=0, agent="leader", **options):
        who = ["--agent", agent] if agent else []
        self.process = cli.start("board", "--no-open", "--port", port, *who, json=False, **options)
        self.url = self.process.stdout.readline().decode().removesuffix("\n")
        assert self.url, self.process.answer().stderr
        self.port = urlsplit(self.url).port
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
        page.goto(self.url.replace("/?", path + ("&" if "?" in path else "?")))
        page.locator("#connection[data-state=Live]").wait_for()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.http.close()
