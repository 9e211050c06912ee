"""The board's scripts, styles and icons. Their address changes with their content, so browsers keep them."""

from __future__ import annotations

import hashlib
from pathlib import Path

from starlette.responses import Response

_FOLDER = Path(__file__).with_name("static")
# Not from `mimetypes`, which on Windows asks a registry that may be wrong.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_FILES = {each: each.read_bytes() for each in sorted(_FOLDER.rglob("*")) if each.suffix in _TYPES}
STATIC = "/static/" + hashlib.sha256(b"".join(_FILES.values())).hexdigest()[:12]
_BY_ADDRESS = {f"{STATIC}/{each.relative_to(_FOLDER).as_posix()}": each for each in _FILES}


def asset(address: str) -> Response | None:
    if (file := _BY_ADDRESS.get(address)) is None:
        return None
    headers = {"cache-control": "max-age=31536000, immutable"}
    return Response(_FILES[file], headers=headers, media_type=_TYPES[file.suffix])
