"""The OpenAPI document of the commands' routes, made from the command table and the table of rights."""

from __future__ import annotations

from typing import Any

from inbox import __version__
from inbox._api.door import RULES
from inbox._board.faults import STATUSES
from inbox._commands import Command, Option
from inbox._mcp.tools import value_schema
from inbox._server.commands import options_of, served_commands

Schema = dict[str, Any]
_TEXT = {"type": "string"}
_MEANINGS = {
    400: "Bad input",
    401: "No token, or one that is unknown, revoked or expired",
    403: "The token's role does not allow it",
    404: "No such thread, message or artifact",
    409: "The thread's state or lease forbids it, or awaited work failed",
    413: "The request is over a limit",
    429: "Too many bad tokens from this address",
    503: "The database is busy or away, or the server is shutting down",
}


def _object(required: list[str], **properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, **({"required": required} if required else {})}


_ANSWER = _object(
    ["ok", "command"],
    ok={"type": "boolean"},
    command=_TEXT,
    data={"type": "object", "description": "With ok: what the command prints as data under --json"},
    error=_object(
        ["code", "message", "hint", "details"],
        code={"enum": list(STATUSES)},
        message=_TEXT,
        hint=_TEXT,
        details={"type": "object"},
    ),
    warnings={"type": "array", "items": _object(["code", "message"], code=_TEXT, message=_TEXT)},
)
_AS_JSON = {"application/json": {"schema": {"$ref": "#/components/schemas/Answer"}}}


def document() -> Schema:
    health = {"description": "Whether the database answers", "content": _AS_JSON}
    return {
        "openapi": "3.1.0",
        "info": {"title": "inbox", "version": __version__},
        "security": [{"token": []}],
        "paths": {
            "/health": {
                "get": {"operationId": "health", "security": [], "responses": {"200": health, "503": health}}
            },
            **{f"/v1/{command.name}": {"post": _operation(command)} for command in served_commands()},
        },
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": {"Answer": _ANSWER},
        },
    }


def _operation(command: Command) -> Schema:
    options = options_of(command)
    arguments = _object(
        [keyword for keyword, option in options.items() if option.required],
        **{keyword: _property(option) for keyword, option in options.items()},
    )
    content = {"application/json": {"schema": {**arguments, "additionalProperties": False}}}
    if "artifact" in options:
        files = {"type": "array", "items": {**_TEXT, "format": "binary"}}
        as_text = {**_TEXT, "description": "The JSON that would otherwise be the body"}
        content["multipart/form-data"] = {"schema": _object(["arguments"], arguments=as_text, artifact=files)}
    answer = {"description": "Its answer, or `no_matching_work`, which is no fault", "content": _AS_JSON}
    if command.name in ("artifact", "export"):
        answer = {"description": f"The {command.name}'s bytes", "content": {"application/octet-stream": {}}}
    return {
        "operationId": command.method,
        "tags": [command.role],
        "summary": command.summary,
        "description": f"Roles: {', '.join(RULES[command.method].right.roles)}.",
        "requestBody": {"required": "required" in arguments, "content": content},
        "responses": {
            "200": answer,
            **{
                str(status): {"description": meaning, "content": _AS_JSON}
                for status, meaning in _MEANINGS.items()
            },
        },
    }


def _property(option: Option) -> Schema:
    """One value will do for a list, and a null counts as left out."""
    schema = value_schema(option)
    if option.choices:
        schema.get("items", schema)["enum"] = list(option.choices)
    forms = [
        schema,
        *([schema["items"]] if "items" in schema else []),
        *[{"type": "null"}] * (not option.required),
    ]
    return {"anyOf": forms, "description": "URLs" if option.keyword == "artifact" else option.help}
