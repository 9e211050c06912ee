"""Talks to a forge gently, and keeps the token between the two of them."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx

from inbox import __version__
from inbox._errors import InvalidInput
from inbox._text.safe import line

_TIMEOUT_SECONDS = 20
# The most that Gitea gives by default.
_PAGE = 50
_MOST_PAGES = 200
_LOG_BYTES = 1 << 16
# What GitHub asks for when it names no time.
_LIMITED_SECONDS = 60.0
_LONGEST_LIMIT_SECONDS = 3600.0


class Away(InvalidInput):
    """The forge cannot answer now, and must be left alone for `seconds`."""

    def __init__(self, message: str, seconds: float = 0) -> None:
        super().__init__(message, "Run the same command again later.")
        self.seconds = seconds


class Refused(InvalidInput):
    def __init__(self, message: str, hint: str, status: int) -> None:
        super().__init__(message, hint)
        self.status = status


@contextmanager
def unless_missing() -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        if refusal.status != 404:
            raise


class Web:
    """Paths are appended to `root`. No address that an answer names is ever sent the token."""

    page_size_name = "per_page"

    def __init__(self, root: str, token: str = "", source: str = "") -> None:
        """`source` says where the token came from."""
        self._root, self._token, self._source = root, token, source
        self._host = httpx.URL(root).netloc.decode()
        self._client = httpx.Client(timeout=_TIMEOUT_SECONDS, headers={"User-Agent": f"inbox/{__version__}"})
        self._headers = {"Authorization": f"token {token}"} if token else {}
        self._tagged: dict[str, httpx.Response] = {}
        self._limited_until = 0.0

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, **query: object) -> Any:
        return self._data(self._get(path, query))

    def pages(self, path: str, field: str | None = None, **query: object) -> list[Any]:
        """A whole list, which may be a `field` of each answer."""
        found: list[Any] = []
        for page in range(1, _MOST_PAGES + 1):
            answer = self._get(path, {**query, self.page_size_name: _PAGE, "page": page})
            items = (self._data(answer)[field] if field else self._data(answer)) or []
            found += items
            # Some of Gitea's lists have no links, and some of those give no true total either.
            has_more = len(items) == _PAGE or len(found) < _number(answer, "x-total-count")
            if not (items and ("next" in answer.links or has_more)):
                return found
        raise InvalidInput(f"{self._host} lists too much under {path}", "Look at the pull request yourself.")

    def send(self, method: str, path: str, **fields: object) -> Any:
        return self._data(self._accepted(self.ask(method, path, json=fields)))

    def log(self, path: str) -> str:
        """The end of a log. It is empty if that has expired, or is not the token's to read."""
        end = b""
        with suppress(httpx.HTTPError, httpx.InvalidURL):
            request = self._client.build_request("GET", self._root + path, headers=self._headers)
            answer = self._client.send(request, stream=True)
            if answer.next_request:
                answer.close()
                request = self._client.build_request("GET", answer.next_request.url)
                answer = self._client.send(request, stream=True, follow_redirects=True)
            try:
                for chunk in answer.iter_bytes() if answer.is_success else ():
                    end = (end + chunk)[-_LOG_BYTES:]
            finally:
                answer.close()
        return self._withheld(end.decode(errors="replace"))

    def ask(self, method: str, path: str, etag: str | None = None, **options: Any) -> httpx.Response:
        """Returns any answer but one that says to come back later."""
        self._require_leave()
        headers = {**self._headers, **({"If-None-Match": etag} if etag else {})}
        try:
            answer = self._client.request(method, self._root + path, headers=headers, **options)
        except httpx.HTTPError as error:
            raise Away(f"{self._host} does not answer: {line(self._withheld(str(error)), 200)}") from None
        status, is_spent = answer.status_code, answer.headers.get("x-ratelimit-remaining") == "0"
        asked = _number(answer, "retry-after")
        is_limited = status == 429 or (status == 403 and (is_spent or asked or "rate limit" in answer.text))
        if is_limited or is_spent:
            reset = _number(answer, "x-ratelimit-reset") - time.time() if is_spent else 0
            seconds = asked or (reset + 1 if reset > 0 else _LIMITED_SECONDS)
            self._limited_until = time.monotonic() + min(seconds, _LONGEST_LIMIT_SECONDS)
        if is_limited:
            self._require_leave()
        if answer.is_server_error:
            raise Away(f"{self._host} answers with the error {status}", min(asked, _LONGEST_LIMIT_SECONDS))
        return answer

    def _require_leave(self) -> None:
        if (left := self._limited_until - time.monotonic()) > 0:
            raise Away(f"the rate limit of {self._host} is spent", left)

    def _get(self, path: str, query: dict[str, object]) -> httpx.Response:
        """An answer of "not modified" does not count against GitHub's rate limit."""
        known = self._tagged.get(key := f"{path} {query}")
        answer = self.ask("GET", path, known.headers["etag"] if known else None, params=query)
        if known and answer.status_code == 304:
            return known
        if "etag" in self._accepted(answer).headers:
            self._tagged[key] = answer
        return answer

    def _accepted(self, answer: httpx.Response) -> httpx.Response:
        if answer.is_success:
            return answer
        hint = (
            f"Check that the token from {self._source} is valid, and may write the repository's pull "
            "requests and read its CI."
        )
        if answer.is_redirect:
            hint = "If the repository has moved, say where to: git remote set-url REMOTE URL"
        asked, said = answer.request, line(self._withheld(answer.text).strip(), 300)
        message = f"{self._host} answers {answer.status_code} to {asked.method} {asked.url.path}: {said}"
        raise Refused(message, hint, answer.status_code)

    def _data(self, answer: httpx.Response) -> Any:
        try:
            return json.loads(self._withheld(answer.text))
        except ValueError:
            raise Away(f"{self._host} answers with something other than JSON") from None

    def _withheld(self, text: str) -> str:
        return text.replace(self._token, "[token]") if self._token else text


def _number(answer: httpx.Response, header: str) -> int:
    value = answer.headers.get(header, "")
    return int(value) if value.isdecimal() and len(value) < 19 else 0
