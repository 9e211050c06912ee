"""Finds a conflict that nobody has resolved."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from inbox._clones.objects import CONFLICT_SUFFIX
from inbox._gate.objects import Change, Entry, Objects

# A line of equals signs is left out, since it also underlines a heading.
_MARKER = re.compile(rb"^(?:(?:<{7,}|>{7,}) [^\r\n<>]*|<{7}|>{7})(?=\r?$)", re.MULTILINE)


def unresolved(objects: Objects, changes: Sequence[Change]) -> dict[str, str]:
    """For each file with a conflict, the remedy. Markers that the base had may stay, or move."""

    def markers(entry: Entry | None) -> Counter[bytes]:
        content = objects.content(entry)
        has_any = b"<<<<<<<" in content or b">>>>>>>" in content
        return Counter(_MARKER.findall(content) if has_any and b"\0" not in content else ())

    found = {
        each.path: "read this note on a conflict, settle the file that it names, then delete the note"
        for each in changes
        if each.new and each.path.endswith(CONFLICT_SUFFIX)
    }
    now = {each.path: held for each in changes if (held := markers(each.new))}
    before = {each.path: markers(each.old) for each in changes} if now else {}
    spare: Counter[bytes] = Counter()
    for path, held in before.items():
        spare += held - now.get(path, Counter())
    for path, held in now.items():
        added = held - before[path]
        if held.total() > before[path].total() and added - spare:
            found.setdefault(
                path,
                "do the task, keep others' work and delete the conflict markers (indent any that "
                "are an example)",
            )
        spare -= added
    return found
