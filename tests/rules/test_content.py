import hashlib
import io

import pytest

from inbox import InvalidInput, NotFound

TEXT = "---\n`ls` $(ls) 'a' \"b\" \\n %s %(x)s ? ✓完成😀\r\n\ttrailing \n"


def nested(depth):
    value = 1
    for _ in range(depth):
        value = [value]
    return value


def stored(team, **content):
    return team.nobody.show(team.sent(**content)).messages[0]


def test_text_is_stored_exactly(team):
    message = stored(team, summary="'; DROP TABLE threads; -- ? %s", body=TEXT)
    assert (message.summary, message.body) == ("'; DROP TABLE threads; -- ? %s", TEXT)


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_marked_encodings_are_detected(sqlite_team, codec):
    assert stored(sqlite_team, body_file=io.BytesIO(TEXT.encode(codec))).body == TEXT


@pytest.mark.parametrize("codec", ["gbk", "utf-16-le"])
def test_other_encodings_must_be_named(sqlite_team, codec):
    data = "a完成".encode(codec)
    with pytest.raises(InvalidInput, match="--encoding"):
        sqlite_team.sent(body_file=io.BytesIO(data))
    assert stored(sqlite_team, body_file=io.BytesIO(data), encoding=codec).body == "a完成"


def test_payloads_keep_their_value_and_order(team):
    for value in ({"bb": 1, "a": [1.5, None, "\0"], "big": 2**70}, [], "text", 0, False, nested(64)):
        assert repr(stored(team, payload=value).payload_json) == repr(value)
    assert stored(team, payload_json="null").payload_json is None


REFUSED = {
    "long summary": {"summary": "é" * 2049},
    "long body": {"body": "x" * (4 * 2**20 + 1)},
    "long payload": {"payload": "x" * 2**20},
    "deep payload": {"payload": nested(65)},
    "very deep payload": {"payload_json": "[" * 100_000},
    "NUL": {"body": "a\0b"},
    "surrogate": {"body": "a\ud800"},
    "escaped surrogate": {"payload_json": '"\\ud800"'},
    "NaN": {"payload_json": '{"a": NaN}'},
    "overflow": {"payload_json": "1e999"},
    "huge integer": {"payload_json": "9" * 5000},
    "not JSON": {"payload": {1, 2}},
    "number as key": {"payload": {1: 2}},
    "two bodies": {"body": "a", "body_file": "b"},
    "missing file": {"body_file": "/no/such/file"},
    "impossible path": {"body_file": "\ud800"},
    "folder": {"artifact": "/"},
    "endless file": {"artifact": "/dev/zero"},
    "33 artifacts": {"artifact": ["https://example.invalid/"] * 33},
    "kinds do not match": {"artifact": ["https://example.invalid/"] * 3, "artifact_kind": ["a", "b"]},
    "unknown encoding": {"body_file": __file__, "encoding": "hex"},
    "empty stream": {"body_file": io.BytesIO()},
    "huge count": {"max_attempts": 2**63},
}


@pytest.mark.parametrize("case", REFUSED)
def test_bad_content_is_refused_with_a_hint_and_writes_nothing(sqlite_team, case):
    with pytest.raises(InvalidInput) as refusal:
        sqlite_team.sent(**REFUSED[case])
    assert refusal.value.hint
    assert sqlite_team.nobody.list().threads == []


def test_content_exactly_at_the_limits_is_kept(team):
    message = stored(team, summary="é" * 2048, body="x" * 4 * 2**20)
    assert (len(message.summary), len(message.body)) == (2048, 4 * 2**20)


def test_artifacts_outlive_their_files_and_are_stored_once(team, tmp_path):
    file, data = tmp_path / "log.bin", bytes(range(256)) * 8192
    file.write_bytes(data)
    url = "https://example.invalid/report"
    first, second, link = stored(
        team, artifact=[file, file, url], artifact_kind=["log", "copy", "link"]
    ).artifacts
    file.unlink()
    assert (first.kind, first.path, first.size) == ("log", str(file), len(data))
    assert first.sha256 == second.sha256 == hashlib.sha256(data).hexdigest()
    assert (link.path, link.size, link.sha256) == (url, None, None)
    assert team.sql("SELECT COUNT(*) AS n FROM blobs") == [{"n": 1}]
    assert team.nobody.artifact(second.artifact_id, output=file).content == file.read_bytes() == data
    with pytest.raises(InvalidInput, match=url):
        team.nobody.artifact(link.artifact_id)
    with pytest.raises(NotFound):
        team.nobody.artifact("art_nothing")


def test_a_misspelt_keyword_is_a_type_error(sqlite_team):
    with pytest.raises(TypeError, match="sumary"):
        sqlite_team.sent(sumary="s")


def test_an_empty_body_file_is_warned_of(team, tmp_path):
    (file := tmp_path / "notes.md").write_text("\n")
    assert "empty_body" in [each.code for each in team.a.done(team.held(), body_file=file).warnings]
    file.write_text("Notes")
    assert team.a.done(team.held(), body_file=file).warnings == []
