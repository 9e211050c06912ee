"""Where notices go: a service's URL, through Apprise, or a command. Neither is ever printed."""

from __future__ import annotations

import json
import logging
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from inbox._crew.notify.notices import Notice, text_within
from inbox._errors import InboxError, InvalidInput, missing_extra

URLS_VARIABLE = "INBOX_NOTIFY_URLS"
_COMMAND_SECONDS = 60


class DeliveryFailed(InboxError):
    """A destination did not take a notice."""

    code = "delivery_failed"


@dataclass(frozen=True)
class Destination:
    """`name` is safe to show. `send` returns None, or why the notice was not taken."""

    name: str
    secret: str = field(repr=False)
    send: Callable[[Notice], str | None] = field(repr=False)


def take_urls_from_environment() -> list[str]:
    """Removes the variable as well, so that no agent or check that this process starts can read it."""
    return os.environ.pop(URLS_VARIABLE, "").split()


def services(urls: Sequence[str]) -> list[Destination]:
    return [_service(url, number) for number, url in enumerate(dict.fromkeys(urls), 1)]


def _service(url: str, number: int) -> Destination:
    try:
        import apprise
    except ImportError:
        raise InvalidInput(*missing_extra("notify", "sending to a URL")) from None
    # Its log repeats URLs and tokens.
    logging.getLogger("apprise").disabled = True
    service = apprise.Apprise(asset=apprise.AppriseAsset(app_id="inbox", async_mode=False))
    if not service.add(url):
        raise InvalidInput(
            f"URL {number} is not one that Apprise can send to (it may hold a secret, so it is not shown)",
            "Put quotes around it, and check its form in Apprise's list of services. "
            "A plain webhook is jsons://HOST/PATH, and not https://.",
        )
    plugin = service[0]
    is_ntfys_own = plugin.service_name == "ntfy" and vars(plugin).get("mode") == "cloud"
    if is_ntfys_own and not re.search(r"ntfy\.sh|=cloud", url):
        raise InvalidInput(
            f"URL {number} names no host, so its notices would go to the public ntfy.sh",
            "Write ntfys://USER:PASSWORD@HOST/TOPIC. If you do mean that server, give ntfy.sh as the host.",
        )
    if plugin.overflow_mode == apprise.OverflowMode.UPSTREAM:
        # A service refuses too long a notice at every try, and escaping can lengthen one that was fitted.
        plugin.overflow_mode = apprise.OverflowMode.TRUNCATE

    def send(notice: Notice) -> str | None:
        is_bad = any(item["kind"] == "failure" for item in notice["items"])
        was_sent = service.notify(
            text_within(notice, plugin.body_maxlen),
            notice["title"],
            apprise.NotifyType.FAILURE if is_bad else apprise.NotifyType.INFO,
            # Said outright, so that users' text is escaped for a service that takes HTML.
            body_format=apprise.NotifyFormat.TEXT,
        )
        return None if was_sent else "it refused the notice or cannot be reached"

    return Destination(f"URL {number} ({plugin.service_name})", url, send)


def program(words: Sequence[str], output: int | None = subprocess.DEVNULL) -> Destination:
    """A command that gets each notice as one line of JSON. `output` is a descriptor for what it prints."""
    if not words or shutil.which(words[0]) is None:
        raise InvalidInput(
            "the destination is neither a URL nor a program that can be run "
            "(it may hold a secret, so it is not shown)",
            "Pass a URL such as ntfys://USER:PASSWORD@HOST/TOPIC, "
            "or a program and its arguments as separate words.",
        )

    def send(notice: Notice) -> str | None:
        try:
            code = subprocess.run(
                words,
                input=json.dumps(notice).encode() + b"\n",
                stdout=output,
                stderr=output,
                timeout=_COMMAND_SECONDS,
                check=False,
            ).returncode
        except subprocess.TimeoutExpired:
            return f"it did not end within {_COMMAND_SECONDS} s"
        except OSError as error:
            return f"it could not start: {error.strerror}"
        return f"it exited with {code}" if code else None

    return Destination("the command", json.dumps(list(words)), send)
