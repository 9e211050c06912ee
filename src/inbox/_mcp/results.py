"""The JSON answers of the command line, less what a model does not need to read."""

from __future__ import annotations

from typing import Any

from inbox._errors import InboxError, NoMatchingWork
from inbox._mcp.wording import for_tools
from inbox._model import MessageResult, Notice, Result

Data = dict[str, Any]

# A write echoes nothing back that the caller has just said.
_RECEIPT = {
    "thread": ("thread_id", "status", "assigned_to", "pool", "ready", "step"),
    "message": ("message_id", "kind", "to_agent", "artifacts"),
    "question": ("message_id", "summary"),
}


def answer(result: Result) -> Data:
    data = result.to_dict()
    if isinstance(result, MessageResult):
        for record, fields in _RECEIPT.items():
            if data.get(record):
                data[record] = {field: data[record][field] for field in fields}
    if data.get("next"):
        data["next"] = for_tools(data["next"])
    envelope = {"ok": True, "data": {name: _lean(value) for name, value in data.items() if value is not None}}
    if _is_cut(data):
        envelope["hint"] = "See a truncated message in full with: show(thread=..., message=...)"
    return _warned(envelope, result.warnings)


def refusal(error: InboxError) -> Data:
    told = {
        "code": error.code,
        "message": for_tools(error.message),
        "hint": for_tools(error.hint),
        "details": _lean(error.details),
    }
    if isinstance(error, NoMatchingWork):
        return _warned({"ok": True, "nothing": told}, error.warnings)
    return _warned({"ok": False, "error": told}, error.warnings)


def _warned(envelope: Data, warnings: list[Notice]) -> Data:
    told = [{"code": each.code, "message": for_tools(each.message)} for each in warnings]
    return {**envelope, "warnings": told} if told else envelope


def _is_cut(data: Data) -> bool:
    results = [each["result"] or {} for each in data.get("dependencies", ())]
    return any(message.get("truncated") for message in (*data.get("messages", ()), *results))


def _lean(value: Any) -> Any:
    """Records without their empty fields. A payload is the sender's own, and is left whole."""
    if isinstance(value, list):
        return [_lean(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: field if name == "payload_json" else _lean(field)
        for name, field in value.items()
        if not _goes_unsaid(name, field, value)
    }


def _goes_unsaid(name: str, field: Any, record: Data) -> bool:
    if name == "payload_json":
        return bool(field == {})
    if name == "ready":
        return bool(field or record["status"] != "pending")
    if name == "created_at":
        return "updated_at" in record
    return name == "latest_message_id" or field in (None, "", [])
