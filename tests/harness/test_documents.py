"""Edits keep all of a file but what they change."""

import json
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inbox._harness.documents import Unreadable
from inbox._harness.json_document import JsonDocument
from inbox._harness.toml_document import TomlDocument

TEXT = st.text('ab"\\/*,:{}[] é\n', max_size=5)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)


def lenient(text):
    return JsonDocument(text, comments=True, trailing_commas=True)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.dictionaries(TEXT, VALUES, min_size=1, max_size=3),
    VALUES,
    st.sampled_from([None, 0, 4, "\t"]),
    st.booleans(),
)
def test_json_gains_the_value_and_loses_it_without_a_trace(data, value, indent, crlf):
    text = (json.dumps(data, indent=indent) + "\n").replace("\n", "\r\n" if crlf else "\n")
    document = lenient(text)
    document.append(("new", "list"), value)
    document.append(("new", "list"), 2)
    assert json.loads(document.text) == {**data, "new": {"list": [value, 2]}}
    assert document.text.count("\r") == document.text.count("\n") * crlf
    document.delete(("new", "list", 0))
    assert document.get(("new", "list")) == [2]
    document.delete(("new", "list", 0))
    assert document.text == text


@pytest.mark.parametrize(
    "text",
    [
        '{\n  "a": 1 // last\n}\n',
        '// top\n{\n  /* "b": 2, */\n  "a": "http://x/*y*/", // why\n}\n',
        '{\r\n\t"a": [1, 2,], /* one */ // two\r\n}',
        "{\n  // nothing yet\n}\n",
        '{"a": 1.50e3 /* é */}',
    ],
)
def test_comments_stay_where_they_were(text):
    document = lenient(text)
    before = document.data
    document.put(("mcp", "inbox"), {"type": "local"})
    assert lenient(document.text).data == {**before, "mcp": {"inbox": {"type": "local"}}}
    document.delete(("mcp", "inbox"))
    assert document.text == text


def test_deleting_below_a_comment_does_not_comment_out_the_rest():
    document = lenient('{"a": 1, // why\n "b": 2, "c": 3}')
    document.delete(("b",))
    assert document.data == {"a": 1, "c": 3}


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ('{\n"a": 1\n"b": 2}', "line 3"),
        ("{} // hello", "line 1"),
        ('{\n// hello\n"a": 1}', "comments are not allowed"),
        ("[]", "one object"),
        ('{"a": 1,\n"a": 2}', "line 2.*twice"),
        ("[" * 100_000, "too deeply"),
    ],
    ids=range(6),
)
def test_bad_json_is_explained(text, why):
    with pytest.raises(Unreadable, match=why):
        JsonDocument(text)


@pytest.mark.parametrize(
    "text",
    [
        '# mine\nmodel = "x"  # why\n',
        'model = "x"\r\n\r\n[box]\r\nnet = true\r\n\r\n# about other\r\n[other]\r\nkey = 1\r\n',
        '[box]\nroots = [\n  "/a",  # first\n]\n',
        'box = { roots = ["/a"] }\nservers = { other = { command = "x" } }\n',
        'box.net = true\nservers.other.command = "x"\nmodel = "x"',
        '[servers.one]\ncommand = "x"\n\n[other]\nkey = 1\n\n[servers.two]\ncommand = "y"\n',
        "[box]\n# nothing yet\n",
        "# only a comment",
    ],
)
def test_toml_in_any_style_gains_the_entries_and_loses_them(text):
    before, document = tomllib.loads(text), TomlDocument(text)
    document.put(("servers", "inbox"), {"command": "inbox", "args": ["mcp"]})
    document.append(("box", "roots"), 'C:\\a "b"')
    box = before.get("box", {})
    assert tomllib.loads(document.text) == {
        **before,
        "servers": {**before.get("servers", {}), "inbox": {"command": "inbox", "args": ["mcp"]}},
        "box": {**box, "roots": [*box.get("roots", []), 'C:\\a "b"']},
    }
    assert document.text.count("\r") in (0, document.text.count("\n"))
    document.delete(("box", "roots", len(box.get("roots", []))))
    document.delete(("servers", "inbox"))
    assert document.text.split() == text.split()
    assert tomllib.loads(document.text) == before


def test_toml_keeps_mixed_line_ends():
    document = TomlDocument("a = 1\r\nb = 2\nc = 3\r\n")
    document.put(("box", "roots"), ["/a"])
    document.delete(("box", "roots", 0))
    assert document.text == "a = 1\r\nb = 2\nc = 3\r\n"
