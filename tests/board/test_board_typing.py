"""In Chromium: what is typed is kept, and goes only where it was meant to go."""

import pytest
from playwright.sync_api import expect

PHONE = {"has_touch": True, "is_mobile": True, "viewport": {"width": 390, "height": 700}}


def ask(team, options=("Yes", "No"), **thread_options):
    thread = team.held(**thread_options)
    team.a.update(thread, status="blocked", summary="Go?", payload={"options": list(options)})
    return thread


def hand_in(team):
    team.a.done(thread := team.held(reviewer="leader"))
    return thread


def said(team, thread):
    messages = team.nobody.show(thread).messages[1:]
    return [each.body or each.summary for each in messages if each.from_agent == "leader"]


@pytest.mark.parametrize(
    ("begin", "label", "move_on"),
    [
        (ask, "Your answer", lambda team, thread: team.leader.reply(thread, summary="Theirs")),
        (hand_in, "Your remarks", lambda team, thread: team.leader.approve(thread, summary="Theirs")),
    ],
)
def test_typing_goes_on_when_its_form_has_gone_and_is_not_sent(board, team, page, begin, label, move_on):
    thread = begin(team)
    board.open(page)
    page.get_by_label(label).fill("Half done")
    for _ in "done":
        page.keyboard.press("ArrowLeft")
    move_on(team, thread)
    expect(page.locator(".kept")).to_contain_text("Your text is kept")
    page.keyboard.type("not ")
    expect(page.locator(".kept textarea")).to_have_value("Half not done")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#toasts")).to_contain_text("nothing was sent. To send it, press “")
    page.reload()
    expect(page.locator(".kept textarea")).to_have_value("Half not done")
    assert said(team, thread) == ["Theirs"]


@pytest.mark.parametrize("so_far", ["", "Too slow, "])
def test_a_reason_to_cancel_never_reopens_nor_turns_into_shortcuts(board, team, page, so_far):
    thread = team.held()
    board.open(page, f"/threads/{thread}")
    page.get_by_text("Cancel…").click()
    page.get_by_label("Reason for cancelling").fill(so_far)
    team.a.done(thread)
    expect(page.locator("#status")).to_have_text("Done")
    page.keyboard.type("no /junk")
    expect(page.locator(".kept textarea")).to_have_value(so_far + "no /junk")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#toasts")).to_contain_text("nothing was sent")
    assert team.thread(thread).status == "done"


def test_a_focused_button_does_not_become_another(board, team, page):
    thread = ask(team)
    board.open(page)
    page.get_by_label("Your answer").fill("Mine")
    page.keyboard.press("Tab")
    team.leader.cancel(thread)
    expect(page.locator(".kept")).to_be_focused()


def test_each_new_task_page_has_its_own_draft(board, team, own_page):
    page = own_page
    tabs = {"One": page, "Two": page.context.new_page()}
    for tab in tabs.values():
        board.open(tab, "/new")
    for subject, tab in tabs.items():
        tab.get_by_label("Subject").fill(subject)
        tab.get_by_label("Name of the agent").fill("worker-a")
    last = tabs["Two"]
    last.reload()
    last.get_by_role("button", name="Send task").click()
    expect(last.locator("h1")).to_have_text("Two")
    expect(page.get_by_label("Subject")).to_have_value("One")
    page.close()
    board.open(last, "/new")
    last.locator("#unsent").get_by_role("link", name="One").click()
    expect(last.get_by_label("Subject")).to_have_value("One")


def test_control_enter_presses_the_button_that_has_the_focus(board, team, page):
    asked, reviewed = ask(team), hand_in(team)
    board.open(page)
    for label, button, left in (("Your answer", "No", "(1) "), ("Your remarks", "Approve", "")):
        page.get_by_label(label).fill("Thanks")
        page.get_by_role("button", name=button, exact=True).press("Control+Enter")
        expect(page).to_have_title(f"{left}Needs you · inbox")
    assert said(team, asked) == ["No\n\nThanks"]
    assert team.thread(reviewed).status == "done"


def test_j_after_an_answer_goes_to_the_next_question_however_soon_or_late(board, team, own_page):
    page = own_page
    for subject in ("One", "Two", "Three"):
        team.blocked(subject=subject)
    page.clock.install()
    board.open(page)
    held_back = []
    page.route("**/actions/*", lambda route: held_back.append(route), times=1)
    for key in ("j", "Tab", "y", "Control+Enter", "j"):
        page.keyboard.press(key)
    expect(page.locator(":focus")).to_have_text("Two")
    while not held_back:
        page.title()  # lets Playwright call the handler
    held_back[0].continue_()
    for key in ("Tab", "y", "Control+Enter"):
        page.keyboard.press(key)
    expect(page.locator(".question")).to_have_count(1)
    page.clock.fast_forward(6000)
    expect(page.locator(".settled:not(.unseen)")).to_have_count(0)
    page.keyboard.press("j")
    expect(page.locator(":focus")).to_have_text("Three")


def test_on_a_phone_a_note_takes_the_tap_and_placeholders_give_way(board, team, browser):
    for _ in range(3):
        ask(team)
    with browser.new_page(**PHONE) as page:
        page.clock.install()
        board.open(page)
        for left in (2, 1, 0):
            page.locator(".question").first.get_by_role("button", name="Yes").press("Enter")
            expect(page.locator(".question")).to_have_count(left)
        on_top = """note => {
          const { x, y } = note.getBoundingClientRect();
          return document.elementFromPoint(x + 9, y + 9) === note;
        }"""
        assert page.locator("#toasts p").last.evaluate(on_top)
        page.evaluate("scrollTo(0, 0)")
        page.clock.fast_forward(6000)
        ask(team)
        expect(page.locator(".question")).to_be_in_viewport(ratio=1)


def test_keys_typed_while_the_search_is_on_its_way_are_no_shortcuts(board, page):
    board.open(page)
    page.evaluate("window.followed = []; onclick = (e) => (followed.push(e.target.id), false); null")
    page.keyboard.type("/no")
    assert page.evaluate("followed") == ["find"]


def test_escape_leaves_the_search_as_it_is(board, page):
    board.open(page, "/threads?q=needle")
    page.locator("#search").press("Escape")
    expect(page.locator("#search")).not_to_be_focused()
    expect(page.locator("#search")).to_have_value("needle")
