"""Compares a call and its answer with GitHub's OpenAPI description, if INBOX_TEST_OPENAPI names that file."""

import json
import os
import re
from functools import cache
from pathlib import Path

_TYPES = {
    "string": str,
    "integer": int,
    "number": float | int,
    "boolean": bool,
    "array": list,
    "object": dict,
}
# An answer may lack these, and inbox is ready for that.
_OPTIONAL = {"slug", "check_suite_id", "message"}


@cache
def _description():
    path = os.environ.get("INBOX_TEST_OPENAPI")
    return json.loads(Path(path).read_bytes()) if path else None


def departures(method, path, query, given, status, data):
    if not _description():
        return []
    paths = _description()["paths"]
    known = [each for each in paths if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", each), path)]
    if not (operation := known and paths[min(known, key=lambda each: each.count("{"))].get(method.lower())):
        return [f"{method} {path} is not described"]
    names = {each["name"] for each in map(_resolved, operation["parameters"]) if each["in"] == "query"}
    found = [f"has no parameter {each}" for each in query.keys() - names]
    if given is not None:
        schema = _schema(operation["requestBody"])
        found += [f"needs {each}" for each in schema.get("required", ()) if each not in given]
        found += _unlike(given, schema, "the request", is_answer=False)
    if str(status) not in operation["responses"]:
        found.append(f"never answers {status}")
    elif status != 302:
        found += _unlike(data, _schema(operation["responses"][str(status)]), "the answer", is_answer=True)
    return [f"{method} {path}: {each}" for each in found]


def _resolved(node):
    while "$ref" in node:
        _, *steps = node["$ref"].split("/")
        node = _description()
        for step in steps:
            node = node[step]
    return node


def _schema(message):
    return _resolved(_resolved(message)["content"]["application/json"]["schema"])


def _unlike(value, schema, where, is_answer):
    """Every field must be described and, in an answer, be one that GitHub always sends."""
    schema = _resolved(schema)
    if value is None:
        return [] if schema.get("nullable") else [f"{where} is never null"]
    if not isinstance(value, _TYPES[schema["type"]]) or value not in schema.get("enum", [value]):
        return [f"{where} cannot be {value!r}"]
    if isinstance(value, list):
        return [x for each in value for x in _unlike(each, schema["items"], where, is_answer)]
    found = []
    for name, each in value.items() if isinstance(value, dict) else ():
        if name not in schema["properties"]:
            found.append(f"{where} has no {name}")
        elif is_answer and name not in schema.get("required", ()) and name not in _OPTIONAL:
            found.append(f"{where} may lack {name}")
        else:
            found += _unlike(each, schema["properties"][name], f"{where}.{name}", is_answer)
    return found
