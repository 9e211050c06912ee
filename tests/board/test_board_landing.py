"""Reviews, steps and the landing queue, in Chromium and with real git."""

import re

import pytest
from playwright.sync_api import expect

from support import git
from support.landing import Shop


@pytest.fixture
def shop(team, tmp_path):
    shop = Shop(team, tmp_path)
    yield shop
    shop.close()


@pytest.fixture
def board(board, shop, monkeypatch):
    monkeypatch.chdir(shop.root)
    return board


def test_work_is_reviewed_sent_back_approved_and_landed(board, shop, page):
    files = {"a b.py": "def f():\n\treturn '<i>'\n", "log": "two\n"}
    thread = shop.hand_in(files, reviewer="leader", subject="Add f", body="It returns a tag")
    page.set_viewport_size({"width": 360, "height": 700})
    board.open(page)
    expect(page).to_have_title("(1) Needs you · inbox")
    expect(page.locator(".file summary")).to_have_text(["a b.py new +2", "log +1 −1"])
    expect(page.locator(".added td")).to_have_text(["+def f():", "+\treturn '<i>'", "+two"])
    expect(page.locator(".removed td")).to_have_text("-one")
    expect(page.locator(".t-keyword")).to_have_text(["def", "return"])
    expect(page.locator(".review")).to_contain_text("It returns a tag")
    page.get_by_role("button", name="Send back").click()
    expect(page.locator(".problem")).to_contain_text("Type your remarks first")
    page.get_by_label("Your remarks").fill("Name it well")
    page.get_by_role("button", name="Send back").click()
    expect(page.locator(".settled")).to_contain_text("Sent back to worker-a")
    assert (shop.standing(thread), shop.last_message(thread).summary) == (
        ("pending", "work", 2),
        "Name it well",
    )

    shop.hand_in({"tag.py": "TAG = 1\n"}, thread=thread)
    expect(page.locator(".file summary")).to_have_text(["tag.py new +1"])
    expect(page.locator(".review")).to_contain_text("Name it well")
    page.get_by_role("link", name="Add f").first.click()
    expect(page.locator("#thread").get_by_text("tag.py", exact=True)).to_be_visible()
    expect(page.locator("#steps")).to_contain_text("Round 2 of 3")
    expect(page.locator("#steps [aria-current]")).to_have_text("Review")
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#steps [aria-current]")).to_have_text("Land on main")
    shop.land()
    expect(page.locator("#status")).to_have_text("Landed")
    page.get_by_role("link", name="See the diff").click()
    expect(page.locator(".added td")).to_have_text(["+TAG = 1"])


def test_approve_never_passes_work_that_was_not_shown(board, shop, page):
    thread = shop.hand_in("first", reviewer="leader")
    shop.hand_in("other", reviewer="leader")
    board.open(page)
    form = page.locator(".review form").first.evaluate("form => Object.fromEntries(new FormData(form))")
    page.get_by_role("button", name="Approve").first.hover()
    shop.team.leader.reject(thread, summary="No")
    shop.hand_in("second", thread=thread)
    expect(page.locator(".review").last).to_contain_text("second")
    page.mouse.down()
    page.mouse.up()
    assert "no longer waits" in board.act("review", **form, verdict="approve").json()["message"]
    assert [each.step for each in shop.team.nobody.list().threads] == ["review", "review"]


def test_a_huge_diff_is_cut_and_hides_no_file(board, shop, page):
    git(shop.bench, "mv", "notes", "old notes")
    files = {
        "a.lock": "entry\n" * 200_000,
        "b.min.js": "x" * 500_000,
        "c.png": "\0\1",
        "z.sh": "rm -rf \u202e/\r\n",
    }
    thread = shop.hand_in(files, reviewer="leader")
    board.open(page)
    expect(page.locator(".file summary")).to_have_text(
        [
            "c.png new binary",
            "notes → old notes renamed",
            "z.sh new CRLF line ends +1",
            "a.lock new +200,000",
            "b.min.js new +1",
        ],
    )
    expect(page.locator(".diff")).to_contain_text("only part of the diff")
    expect(page.locator(".diff")).to_contain_text("499000 more characters")
    expect(page.locator(".added td").first).to_have_text("+rm -rf \\u202e/")
    assert len(board.html("/")) < 50_000 and len(board.html(f"/threads/{thread}/diff")) < 300_000


def test_a_board_with_no_checkout_says_so(board, shop, monkeypatch):
    monkeypatch.chdir(shop.folder)
    thread = shop.hand_in("file", reviewer="leader")
    assert "no git checkout" in board.text("/")
    form = dict(re.findall('type="hidden" name="(.*?)" value="(.*?)"', board.html("/")))
    assert board.act("review", **form, verdict="approve").json()["notice"] == "Approved."
    assert shop.standing(thread) == ("pending", "land", 1)


def test_the_queue_shows_what_is_checked_and_why_something_came_back(board, shop, page):
    def rows(title):
        return page.get_by_role("region", name=title).locator(".row")

    shop.hand_in({"log": "mine\n"}, subject="Good")
    shop.hand_in({"log": "theirs\n"}, subject="Clashes")
    shop.hand_in("bad", subject="Breaks")
    shop.team.sent(land="main", subject="Later")
    board.open(page, "/landing")
    expect(rows("In the queue")).to_contain_text(["Waits to land"] * 3)
    expect(page.locator(".branch")).to_contain_text("inbox land --branch main")
    lander = shop.at_gate()
    expect(rows("In the queue").first).to_contain_text("Being checked")
    shop.gate.open()
    shop.counts(lander)
    expect(rows("Landed")).to_contain_text([shop.tip()[:10]])
    expect(rows("Came back").filter(has_text="Clashes")).to_contain_text("Conflicts with main in log")
    expect(rows("On the way")).to_contain_text(["Later"])
    rows("Came back").get_by_text("Breaks").click()
    expect(page.locator(".e-check_failed .prose")).to_contain_text("bad")


def test_a_change_to_the_settings_says_why_it_needs_its_creator(board, shop):
    shop.hand_in({"inbox.toml": 'check = "true"\n'})
    shop.land()
    assert re.search("Protected files .*inbox.toml.* It counts only if leader approves", board.text("/"))


def test_a_diff_within_the_limit_is_whole_and_a_lock_file_gets_what_is_left(board, shop):
    small = {f"f{number}": "x\n" for number in range(90)}
    thread = shop.hand_in({"a.py": "x\n" * 210, **small}, reviewer="leader")
    assert "only part of the diff" not in board.text(f"/threads/{thread}")
    thread = shop.hand_in({"package-lock.json": "x\n" * 5000, "z.py": "y\n" * 350}, reviewer="leader")
    text = board.text(f"/threads/{thread}")
    assert text.count("+y") == 350 and "4,952 more lines" in text


def test_the_diffs_page_lists_its_files_and_takes_the_verdict(board, shop, page):
    thread = shop.hand_in({"a": "x\n" * 200, "b": "y\n"}, reviewer="leader")
    board.open(page, f"/threads/{thread}/diff")
    page.get_by_role("navigation", name="Files").get_by_role("link", name="b new").click()
    expect(page.locator(":target .added")).to_be_in_viewport()
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#toasts")).to_contain_text("Approved")
    assert shop.standing(thread) == ("pending", "land", 1)


def test_a_thread_that_failed_at_landing_is_drawn_there(board, shop):
    thread = shop.hand_in("bad", max_rounds=1)
    shop.land()
    assert re.search('aria-current="step".*s-failed.*Land on main<', board.html(f"/threads/{thread}"))


def test_a_command_to_copy_keeps_a_name_one_word(board, shop):
    git(shop.root, "branch", "a;b")
    shop.hand_in("file", land="a;b")
    assert "inbox land --branch 'a;b' --check" in board.text("/landing")
    assert "inbox work --pool 'a;b'" in board.text(f"/threads/{shop.team.sent(pool='a;b')}")
