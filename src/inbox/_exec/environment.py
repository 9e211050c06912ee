"""The variables that a child process starts with."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from fnmatch import translate
from functools import cache

from inbox._git.command import without_repository

# These name files or folders, which are then readable too.
CERTIFICATES = ("SSL_CERT_*", "*_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "NIX_SSL_CERT_FILE")
INSTALLATIONS = (
    *("JAVA_HOME", "GOROOT", "DOTNET_ROOT", "ANDROID_HOME", "ANDROID_SDK_ROOT", "GEM_HOME", "GEM_PATH"),
    *("LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "PKG_CONFIG_PATH", "NODE_PATH", "LOCALE_ARCHIVE"),
)
INSTALLERS_FILES = ("PIP_CERT", "PIP_FIND_LINKS", "PIP_CONSTRAINT", "UV_FIND_LINKS", "NPM_CONFIG_CAFILE")

EVERYONES = (
    *("PATH", "USER", "LOGNAME", "SHELL", "TERM", "COLORTERM", "NO_COLOR", "FORCE_COLOR", "CI", "TZ"),
    *("LANG", "LANGUAGE", "LC_*", "SOURCE_DATE_EPOCH", "*_NUM_THREADS", "OPENBLAS_*", "GIT_CONFIG_NOSYSTEM"),
    *("PYTHON*", "PYTEST_ADDOPTS", "VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "UV_PYTHON"),
    *("PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION", "ASDF_*_VERSION", "NODE_ENV", "NODE_OPTIONS"),
    *("RUSTUP_TOOLCHAIN", "RUSTUP_AUTO_INSTALL", "RUSTFLAGS", "RUST_BACKTRACE", "COREPACK_ENABLE_*"),
    *("GOFLAGS", "GOTOOLCHAIN", "CGO_*", "CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS"),
    *("NIX_CFLAGS_*", "NIX_LDFLAGS*", "NIX_CC*", "NIX_BINTOOLS*", "DEVELOPER_DIR", "SDKROOT"),
    *CERTIFICATES,
    *INSTALLATIONS,
)
PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
INDEXES = (
    *("PIP_*", "UV_*", "POETRY_*", "NPM_CONFIG_*", "YARN_*", "COREPACK_*", "CARGO_REGISTR*", "CARGO_HTTP_*"),
    *("CARGO_NET_*", "GOPROXY", "GOSUMDB", "GONOSUMDB", "GONOPROXY", "GOPRIVATE", "GOINSECURE"),
    *("RUSTUP_DIST_SERVER", "BUNDLE_MIRROR__*"),
)

_SECRET_NAME = re.compile(
    r"token|secret|passw|passphrase|credential|private.?key|api.?key|_auth|auth(?![a-z])|authident"
    r"|(?<![a-z])(key|pass|pwd|otp|dsn|cookie)(?![a-z])|header",
    re.IGNORECASE,
)
_USER_IN_URL = re.compile(r"(?<=://)[^/\s\"']*@")
_QUERY_IN_URL = re.compile(r"(://[^\s\"'?]{0,2000})\?[^\s\"']*")
# To hide a shorter value would garble ordinary words.
_SHORTEST_SECRET = 8


def inherited() -> dict[str, str]:
    """The whole environment, less what would let a program act as us or on the user's repository."""
    return without_repository(
        {name: value for name, value in os.environ.items() if not name.startswith("INBOX_")}
    )


def matching(env: Mapping[str, str], patterns: Iterable[str]) -> dict[str, str]:
    """Case does not count, since proxies and npm's settings come in either."""
    wanted = _any_of(*patterns)
    return {name: value for name, value in env.items() if wanted.match(name)}


@cache
def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)) or "(?!)", re.IGNORECASE)


def is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def without_url_credentials(text: str) -> str:
    return _QUERY_IN_URL.sub(r"\1", _USER_IN_URL.sub("", text))


def without_credentials(env: Mapping[str, str]) -> dict[str, str]:
    return {name: without_url_credentials(value) for name, value in env.items() if not is_secret(name)}


def secrets_in(env: Mapping[str, str]) -> dict[str, str]:
    """Each secret value, longest first, and what stands for it in a program's output."""
    found = {}
    for name, value in env.items():
        passwords = [user[:-1].rpartition(":")[2] for user in _USER_IN_URL.findall(value) if ":" in user]
        is_whole = is_secret(name) and not (os.path.isabs(value) and os.path.exists(value))
        for secret in [value] if is_whole else passwords:
            if len(secret) >= _SHORTEST_SECRET:
                found[secret] = f"[{name}]"
    return dict(sorted(found.items(), key=lambda each: -len(each[0])))
