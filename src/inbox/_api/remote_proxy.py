"""Which proxy, if any, leads to a server. It only ever sees TLS."""

from __future__ import annotations

import os
from base64 import b64encode
from ipaddress import ip_address, ip_network
from urllib.parse import unquote, urlsplit

from inbox._errors import InvalidInput

_HINT = "Set https_proxy to http://HOST:PORT, or add the server's host to no_proxy."


def proxy_for(host: str, port: int) -> tuple[str, int, dict[str, str]] | None:
    """The proxy's host, port and headers. No error repeats its URL, which may hold a password."""
    url, exceptions = _setting("https_proxy"), _setting("no_proxy").lower().replace(",", " ").split()
    if not url or any(_covers(entry, host.rstrip("."), port) for entry in exceptions):
        return None
    try:
        proxy = urlsplit(url if "://" in url else f"http://{url}")
        proxy_port = proxy.port or 80
    except ValueError:
        raise InvalidInput("https_proxy has a bad host or port", _HINT) from None
    if proxy.scheme != "http" or not proxy.hostname:
        # `http.client` would speak plain HTTP to a proxy of any kind, password and all.
        raise InvalidInput("https_proxy names no http:// proxy, and inbox can use no other kind", _HINT)
    login = b64encode(unquote(f"{proxy.username}:{proxy.password or ''}").encode()).decode()
    return proxy.hostname, proxy_port, {"Proxy-Authorization": f"Basic {login}"} if proxy.username else {}


def _setting(name: str) -> str:
    return (os.environ.get(name) or os.environ.get(name.upper(), "")).strip()


def _covers(entry: str, host: str, port: int) -> bool:
    """An entry of `no_proxy` is `*`, a domain, an address or a range of addresses, and may have a port."""
    if entry.count(":") == 1 or "]:" in entry:
        entry, _, only_port = entry.rpartition(":")
        if only_port != str(port):
            return False
    try:
        return ip_address(host) in ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        return entry == "*" or f".{host}".endswith("." + entry.removeprefix("*.").strip("."))
