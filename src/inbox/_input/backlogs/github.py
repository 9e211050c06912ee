"""What `gh issue list --json` prints."""

from __future__ import annotations

import re
from typing import Any

from inbox._errors import InvalidInput
from inbox._input.backlogs import items
from inbox._input.backlogs.items import Backlog, Item, text_of, word_of
from inbox._input.plan_values import naming_place

_FIELDS = "number,title,body,state,url,labels,comments,blockedBy"
_HINT = f"Make the file with: gh issue list --limit 1000 --json {_FIELDS}"
_DEFAULT_LIMIT = 30
_CLOSED = ("closed", "merged")
_PRIORITY_LABEL = re.compile(r"(?:prio(?:rity)?[\W_]*(\w+)|(\w+?)[\W_]*priority|(p\d|critical|urgent))\b")


def read(text: str) -> Backlog:
    issues = items.records_in(items.load_json(text, _HINT), "the file", _HINT)
    backlog = Backlog()
    for position, issue in enumerate(issues, 1):
        with naming_place(None, f"entry {position}"):
            backlog.items.append(_item(issue))
    titles = {item.key: item.title for item in backlog.items}
    for item, issue in zip(backlog.items, issues, strict=True):
        with naming_place(None, f"issue {item.key}"):
            blockers = issue.get("blockedBy")
            nodes = blockers.get("nodes") if isinstance(blockers, dict) else blockers
            for blocker in items.records_in(nodes, "`blockedBy`", _HINT):
                item.depends_on.append(key := _blocker_key(blocker, issue, titles))
                if word_of(blocker, "state") in _CLOSED:
                    backlog.also_finished.add(key)
                elif word_of(blocker, "state") == "open" and key not in titles and item.state == "open":
                    item.hold(f"blocked by {key}, which is open and not in the file")
    # gh lists the newest first, and threads are claimed in this order.
    backlog.items.sort(key=lambda item: (len(item.key), item.key))
    if len(issues) == _DEFAULT_LIMIT:
        backlog.warn(
            "backlog_partial", f"there are just {_DEFAULT_LIMIT} issues, gh's default limit. {_HINT}"
        )
    if issues and (absent := [name for name in ("body", "blockedBy") if name not in issues[0]]):
        backlog.warn("backlog_partial", f"the issues have no {' and no '.join(absent)}. {_HINT}")
    return backlog


def _item(issue: dict[str, Any]) -> Item:
    item = Item(items.id_of(issue, "number", _HINT), "open", text_of(issue, "title"))
    if word_of(issue, "state") in _CLOSED:
        item.state = "finished"
    elif not (item.title or text_of(issue, "body")):
        raise InvalidInput("it has no `title`", _HINT)
    given = issue.get("labels")
    named = (
        [each.get("name") if isinstance(each, dict) else each for each in given]
        if isinstance(given, list)
        else []
    )
    labels = [name for name in named if isinstance(name, str)]
    item.body = items.joined([text_of(issue, "body"), text_of(issue, "url")])
    item.remarks = items.comments(issue)
    matches = filter(None, (_PRIORITY_LABEL.match(label.lower()) for label in labels))
    priorities = {items.PRIORITIES.get(match[match.lastindex or 0]) for match in matches}
    item.priority = next((each for each in items.PRIORITIES.values() if each in priorities), None)
    return item


def _blocker_key(blocker: dict[str, Any], issue: dict[str, Any], titles: dict[str, str]) -> str:
    """The blocker's number, or `OWNER/REPO#NUMBER` if it belongs to another repository."""
    number, home, its_home = items.id_of(blocker, "number", _HINT), _repository(issue), _repository(blocker)
    if home and its_home:
        return number if home.lower() == its_home.lower() else f"{its_home}#{number}"
    # Without URLs, only its title tells it from this repository's issue of the same number.
    title = text_of(blocker, "title")
    return f"{its_home}#{number}" if title and titles.get(number, title) not in (title, "") else number


def _repository(issue: dict[str, Any]) -> str:
    if isinstance(repository := issue.get("repository"), dict) and "nameWithOwner" in repository:
        return text_of(repository, "nameWithOwner")
    return "/".join(text_of(issue, "url").split("/")[-4:-2])
