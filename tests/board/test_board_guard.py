"""Who is let in, and what agents' text may become."""

import re

import pytest

from inbox._board import markdown
from inbox._board.assets import STATIC
from support.board import BoardHere


def test_every_route_needs_the_token(board, team):
    thread = team.blocked()
    pages = ["/", "/threads", f"/threads/{thread}", "/runs", "/run?id=x", "/agents", "/new", "/events"]
    others = ["/artifacts/art_x", f"/threads/{thread}/msg_x/body", "/nowhere", f"{STATIC}/none.js"]
    with board.stranger() as stranger:
        for path in [*pages, *others, "/?token=wrong", "/?token=é", "/?token="]:
            assert stranger.get(path).status_code == 401, path
        stranger.cookies.set(f"inbox_session_{board.port}", "wrong")
        for path in ("/actions/cancel", "/failures"):
            assert (
                stranger.post(path, data={"thread": thread}, headers={"origin": board.origin}).status_code
                == 401
            )
    assert team.thread(thread).status == "blocked"


def test_an_address_is_good_for_one_use_and_is_no_session(board):
    address = board.url.replace("/?", "/threads?q=x&")
    with board.stranger() as first, board.stranger() as second:
        second.cookies.set(f"inbox_session_{board.port}", address.rpartition("=")[2])
        assert second.get("/").status_code == second.head(address).status_code == 401
        response = first.get(address)
        assert response.headers["location"] == "/threads?q=x" and "HttpOnly" in response.headers["set-cookie"]
        assert first.get(address).status_code == 303 and second.get(address).status_code == 401
        (session,) = first.cookies.values()
        assert second.get("/", params={"token": session}).status_code == 401


def test_the_form_takes_the_next_address_and_leads_only_to_the_boards_pages(board):
    for wanted in ("/runs?page=2", "//other.invalid", "/\\other.invalid", "/\t/x", "http://x"):
        with board.stranger() as client:
            form = {"data": {"token": board.url}, "headers": {"origin": board.origin}}
            place = client.post("/sign-in", params={"next": wanted}, **form).headers["location"]
        assert re.fullmatch(r"/\w[\w.:/?=]*|/%.*", place) and (place == wanted) == wanted.startswith("/runs")


def test_other_hosts_and_origins_are_refused(board, team):
    thread = team.sent()
    for host in ("rebound.invalid", f"127.0.0.1.rebound.invalid:{board.port}", "localhost:1@rebound.invalid"):
        assert board.http.get(board.url, headers={"host": host}).status_code == 403
    for origin in (None, "null", "http://other.invalid", f"http://127.0.0.1:{board.port + 1}"):
        headers = {"origin": origin} if origin else {}
        assert board.http.post("/actions/cancel", data={"thread": thread}, headers=headers).status_code == 403
    assert board.http.get("/events", headers={"origin": "http://other.invalid"}).status_code == 403
    assert board.http.get("/actions/cancel", params={"thread": thread}).status_code == 404
    assert team.thread(thread).status == "pending"


def test_two_boards_share_one_cookie_jar(board, team):
    with BoardHere(team.leader) as second:
        board.http.cookies.update(second.http.cookies)
        assert [board.http.get(each.origin).status_code for each in (board, second)] == [
            200,
            200,
        ]


def test_every_answer_carries_a_strict_policy(board):
    for path in ("/", f"{STATIC}/base.css", "/nowhere", "/threads?page=x"):
        headers = board.http.get(path).headers
        policy = headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert not re.search(r"unsafe|\*|http|data:", policy)
        assert headers["x-content-type-options"] == "nosniff"


def test_an_artifact_is_a_download_and_never_a_page(board, team, tmp_path):
    file = tmp_path / 'rapport "é".html'
    file.write_bytes(b"<script>alert(1)</script>\xff")
    thread = team.sent(artifact=file)
    response = board.http.get(re.search(r'href="(/artifacts/\w+)"', board.html(f"/threads/{thread}"))[1])
    assert response.content == file.read_bytes()
    assert response.headers["content-type"] == "application/octet-stream"
    assert (
        response.headers["content-disposition"] == "attachment; filename*=UTF-8''rapport%20%22%C3%A9%22.html"
    )
    assert "sandbox" in response.headers["content-security-policy"]


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        "<img src=x onerror=alert(1)>",
        "[a](javascript:alert(1))",
        "[a](JaVaScRiPt&#58;alert(1))",
        "<javascript:alert(1)>",
        "[a][b]\n\n[b]: data:text/html,x",
        "![a](data:image/png;base64,AAAA)",
        "[a](/actions/cancel) [b](//other.invalid) [c](file:///tmp)",
    ],
)
def test_markup_and_unsafe_links_stay_text(text):
    assert set(re.findall(r"<(\w+)", markdown.body(text))) <= {"p", "br"}
    assert "<" not in markdown.summary(text) + markdown.highlighted(text, "")


def test_an_image_becomes_a_link():
    rendered = markdown.body(
        "![plot](http://a.invalid/p.png) [![badge](http://a.invalid/b.png)](http://a.invalid)"
    )
    assert re.findall(r'<a href="([^"]*)"[^>]*noreferrer[^>]*>([^<]*)</a>', rendered) == [
        ("http://a.invalid/p.png", "[image: plot]"),
        ("http://a.invalid", "[image: badge]"),
    ]
    assert "<img" not in rendered


def test_text_cannot_be_reordered_and_summaries_keep_their_underscores():
    assert "\u202e" not in markdown.body("a\u202eb") + markdown.summary("a\u202eb")
    assert markdown.summary("Fix __init__.py in `core`") == "Fix __init__.py in <code>core</code>"
    assert (
        markdown.highlighted("A <b> & a.", "a <")
        == "<mark>A</mark> <mark>&lt;</mark>b&gt; &amp; <mark>a</mark>."
    )
