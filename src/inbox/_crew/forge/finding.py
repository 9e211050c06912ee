"""Finds the forge behind a remote, and the token that is meant for it."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Mapping
from contextlib import closing
from typing import NamedTuple
from urllib.parse import urlsplit

from inbox._crew.forge.forges import Forge, Gitea, GitHub
from inbox._crew.forge.tokens import ENTERPRISE, GITEA, GITHUB
from inbox._crew.forge.web import Web
from inbox._errors import InvalidInput

_GITEA_SITE = "GITEA_SERVER_URL"
_HOST = r"(?P<host>\w[\w.-]*|\[[0-9a-fA-F:]+\])"
_PATH = r"(?P<prefix>(/?[\w.~-]+/)*?)/?(?P<owner>\w[\w.-]*)/(?P<name>\.?[\w-][\w.-]*?)(\.git)?/?"
_FORMS = (
    rf"(?P<scheme>https?|ssh|git\+ssh)://([^/?#\\]*@)?{_HOST}(?P<port>:\d{{1,5}})?(?=/){_PATH}",
    rf"([^/:]*@)?{_HOST}:(?!//){_PATH}",
)
_LONGEST_URL = 2000
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")


class Address(NamedTuple):
    # Where the forge's pages are, such as https://github.com.
    site: str
    owner: str
    name: str


def address_of(url: str) -> Address:
    matches = (re.fullmatch(each, url, re.ASCII) for each in _FORMS if len(url) < _LONGEST_URL)
    if not (found := next(filter(None, matches), None)):
        hint = "Name a remote on GitHub, Gitea or Forgejo with --push REMOTE. See them with: git remote -v"
        raise InvalidInput("--pr needs a remote whose URL ends in HOST/OWNER/NAME", hint)
    host, scheme = found["host"].lower(), found.groupdict().get("scheme")
    if scheme in ("http", "https"):
        port = (found["port"] or "").removesuffix(":443" if scheme == "https" else ":80")
        site = f"{scheme}://{host}{port}{found['prefix'].rstrip('/')}"
    else:
        # People who have two accounts give the host a name of their own in ssh's settings.
        real = re.search(r"^hostname (\S+)$", _output("ssh", "-G", "--", host), re.MULTILINE)
        site = f"https://{real[1] if real and ':' not in host else host}"
    site = re.sub(r"^https?://(ssh\.|www\.)?github\.com$", "https://github.com", site)
    return Address(site, found["owner"], found["name"])


def open_forge(url: str, tokens: Mapping[str, str]) -> Forge:
    """Raises `InvalidInput` unless the remote is on a forge for which there is a token."""
    site, owner, name = address_of(url)
    named = os.environ.get(_GITEA_SITE, "").rstrip("/")
    # An ssh remote tells neither the port nor the folder of the forge's pages.
    if is_named := _hostname(named) == _hostname(site):
        site = named if not url.startswith(("http://", "https://")) else site
    host = urlsplit(site).netloc
    if site.startswith("http:") and not (named == site or _LOOPBACK.fullmatch(_hostname(site))):
        hint = f"Give the remote an https or ssh URL. To allow plain http, set {_GITEA_SITE}={site}"
        raise InvalidInput(f"the token would travel to {host} unencrypted", hint)
    is_cloud = host == "github.com" or host.endswith(".ghe.com")
    if is_cloud or (not is_named and _is_enterprise(site)):
        kind: type[Forge] = GitHub
        root = f"https://api.{host}" if is_cloud else f"{site}/api/v3"
        source, token = _github_token(host, is_cloud, tokens)
    elif is_named or _is_gitea(site):
        kind, root, source = Gitea, f"{site}/api/v1", GITEA
        if not (token := tokens.get(source, "")) or (named and not is_named):
            hint = f"Make one at {site}/user/settings/applications that may write repositories."
            only = f" {source} goes only to the host of {_GITEA_SITE}." if named else ""
            raise InvalidInput(f"--pr needs a token for {host} in {source}", hint + only)
    else:
        hint = f"If it is Gitea or Forgejo, set {_GITEA_SITE} to the address of its pages."
        raise InvalidInput(f"{site} is neither GitHub, Gitea nor Forgejo", hint)
    if not re.fullmatch(r"[!-~]+", token):
        raise InvalidInput(f"what {source} gives is no token", "Copy it again, with nothing around it.")
    return kind(Web(f"{root}/repos/{owner}/{name}", token, source), owner)


def _github_token(host: str, is_cloud: bool, tokens: Mapping[str, str]) -> tuple[str, str]:
    """As with `gh`, GH_TOKEN is for GitHub's own hosts. In a workflow it is for the server that runs that."""
    server = urlsplit(os.environ.get("GITHUB_SERVER_URL", "")).netloc.lower()
    names = [*GITHUB] if (host == server if server else is_cloud) else []
    if not is_cloud and (os.environ.get("GH_HOST") or host).lower() == host:
        names += ENTERPRISE
    if name := next((each for each in names if each in tokens), None):
        return name, tokens[name]
    if token := _output("gh", "auth", "token", "--hostname", host):
        return "gh's login", token
    variable = f"Set {names[0]}, or run" if names else "Run"
    raise InvalidInput(f"--pr needs a token for {host}", f"{variable}: gh auth login --hostname {host}")


def _is_enterprise(site: str) -> bool:
    with closing(Web(site)) as web:
        return "x-github-enterprise-version" in web.ask("GET", "/api/v3/meta").headers


def _is_gitea(site: str) -> bool:
    with closing(Web(site)) as web:
        answer = web.ask("GET", "/api/v1/version")
    # The second is from a server that shows nothing to strangers.
    return answer.text.startswith(('{"version":', '{"message":"Only signed in user'))


def _hostname(site: str) -> str:
    return urlsplit(site).hostname or ""


def _output(*words: str) -> str:
    """What a program prints. It is empty if that is missing, or fails."""
    try:
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace").strip()
