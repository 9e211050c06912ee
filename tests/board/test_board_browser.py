"""The board in Chromium."""

import re
import socket

import pytest
from playwright.sync_api import expect

from support import Cli, Team
from support.board import Board, BoardHere
from support.cluster import Cluster
from support.postgres import require_binaries


def answers(team, thread):
    return [each.summary for each in team.nobody.show(thread).messages if each.kind == "answer"]


def ask(team, options=("Yes", "No"), **thread_options):
    thread = team.held(**thread_options)
    team.a.update(thread, status="blocked", summary="Go?", payload={"options": list(options)})
    return thread


def click_in_place(page):
    page.mouse.down()
    page.mouse.up()


def lose_next_answer(page):
    """The board gets the next form, and the browser never hears of it."""
    page.route("**/actions/*", lambda route: (route.fetch(), route.abort()), times=1)


def test_a_worker_blocked_in_ask_is_woken_and_seen_to_finish(board, team, sqlite_cli, page):
    cli = sqlite_cli
    thread = team.sent(subject="Paint the shed")
    board.open(page)
    page.evaluate("window.neverReloaded = true")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    cli("claim", "--agent", "worker-a")
    asking = cli.start("ask", "--agent", "worker-a", "--thread", thread, "--summary", "Which colour?")
    expect(page).to_have_title("(1) Needs you · inbox")
    assert asking.poll() is None
    page.get_by_label("Your answer").fill("Green")
    page.get_by_role("button", name="Answer").click()
    assert asking.answer().data["message"]["summary"] == "Green"
    cli("done", "--agent", "worker-a", "--thread", thread)
    expect(page.locator("#activity")).to_contain_text("worker-a finished Paint the shed")
    expect(page).to_have_title("Needs you · inbox")
    expect(page.locator(".question")).to_have_count(0)
    assert page.evaluate("window.neverReloaded")


def test_a_double_click_on_an_option_answers_one_question_once(board, team, page):
    threads = [team.held(), team.held()]
    for thread in threads:
        team.a.update(thread, status="blocked", summary="Go?", payload={"options": ["Yes", "No"]})
    board.open(page)
    page.get_by_role("button", name="No", exact=True).first.hover()
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(".question")).to_have_count(1)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.get_by_role("button", name="Yes").dblclick()
    expect(page.locator(".question")).to_have_count(0)
    assert [answers(team, thread) for thread in threads] == [["No"], ["Yes"]]


def test_updates_leave_a_half_typed_answer_alone(board, team, page):
    earlier, thread = team.blocked(), team.blocked()
    board.open(page)
    page.get_by_text("The task and latest messages").last.click()
    page.get_by_label("Your answer").last.fill("Use the cache")
    for _ in "cache":
        page.keyboard.press("ArrowLeft")
    team.leader.reply(earlier, summary="Dealt with")
    team.blocked(subject="A third")
    expect(page.locator(".question").last).to_contain_text("A third")
    page.keyboard.type("old ")
    expect(page.locator(".context").first).to_have_attribute("open", "")
    page.reload()
    expect(page.get_by_label("Your answer").first).to_have_value("Use the old cache")
    page.get_by_label("Your answer").first.press("Control+Enter")
    expect(page.locator(".question")).to_have_count(1)
    assert answers(team, thread) == ["Use the old cache"]


def test_a_draft_outlives_its_question_and_goes_as_an_instruction(board, team, page):
    thread = team.blocked()
    board.open(page)
    page.get_by_label("Your answer").fill("Mine")
    team.leader.reply(thread, summary="Theirs")
    expect(page.locator(".notice")).to_contain_text("no longer waits")
    expect(page.get_by_label("Your answer")).to_be_focused()
    page.get_by_role("button", name="Send as an instruction").click()
    expect(page.locator(".kept")).to_have_count(0)
    last = team.nobody.show(thread, last=1).messages[0]
    assert (last.kind, last.to_agent, last.summary) == ("control", "worker-a", "Mine")


def test_a_thread_is_sent_and_steered_and_a_refusal_keeps_the_text(board, team, page):
    page.set_viewport_size({"width": 1000, "height": 480})
    board.open(page, "/new")
    page.get_by_label("Subject").fill("Write the docs")
    page.get_by_label("Brief").fill("All of **them**")
    page.get_by_label("Name of the agent").fill("worker a")
    page.get_by_role("button", name="Send task").click()
    expect(page.locator(".problem")).to_contain_text(re.compile("not a valid name.*like worker-a"))
    expect(page.locator(".problem")).to_be_in_viewport(ratio=1)
    expect(page.get_by_label("Brief")).to_have_value("All of **them**")
    page.set_viewport_size({"width": 1000, "height": 1400})
    page.get_by_label("Name of the agent").fill("worker-a")
    page.keyboard.press("Enter")
    expect(page.locator("#toasts")).to_contain_text("Task sent to worker-a")
    expect(page.locator(".prose strong")).to_have_text("them")
    for count in (1, 2):
        page.get_by_label("Instruction").fill("Hurry")
        page.get_by_role("button", name="Instruct").click()
        expect(page.locator(".k-control")).to_have_count(count)
        expect(page.get_by_label("Instruction")).to_have_value("")
    page.get_by_text("Reassign…").click()
    page.get_by_label("Agent or pool", exact=True).select_option("pool")
    page.get_by_label("Name of the agent").fill("docs")
    page.get_by_role("button", name="Reassign thread").click()
    expect(page.locator("#facts")).to_contain_text("pool docs")
    page.get_by_text("Cancel…").click()
    page.get_by_label("Reason for cancelling").fill("Not now")
    page.get_by_role("button", name="Cancel thread").click()
    expect(page.locator("#steering")).to_have_count(0)
    page.get_by_text("Reopen…").click()
    page.get_by_role("button", name="Reopen thread").click()
    expect(page.locator("#status")).to_have_text("Nobody serves its pool")
    board.open(page, "/new")
    expect(page.get_by_label("Subject")).to_have_value("")


def test_a_new_question_does_not_take_the_click(board, team, page):
    read = team.b.send(to="worker-a", summary="Read").thread.thread_id
    team.a.claim(read)
    team.a.update(read, status="blocked", summary="Go?", payload={"options": ["Yes"]})
    board.open(page)
    page.get_by_role("button", name="Yes").hover()
    unread = ask(team)  # for the leader, so it sorts first
    expect(page.locator(".question")).to_have_count(2)
    click_in_place(page)
    expect(page.locator(".question")).to_have_count(1)
    assert [answers(team, each) for each in (read, unread)] == [["Yes"], []]


def test_a_question_answered_elsewhere_keeps_its_place(board, team, page):
    read, unread = ask(team), ask(team)
    board.open(page)
    page.get_by_role("button", name="Yes").first.hover()
    place = page.locator(".question").last.bounding_box()
    team.leader.reply(read, summary="Elsewhere")
    expect(page.locator(".settled")).to_contain_text("no longer waits")
    click_in_place(page)
    assert page.locator(".question").bounding_box() == place
    page.locator(".question").get_by_role("button", name="No").click()
    expect(page.locator(".question")).to_have_count(0)
    assert answers(team, unread) == ["No"]


def test_a_button_that_slid_under_the_pointer_does_not_take_the_click(board, team, page):
    team.a.fail(team.held(), summary="Broken")
    board.open(page)
    page.get_by_role("button", name="Set aside").hover()
    # Stretched, so that the new card's button surely comes to lie there.
    page.evaluate("document.styleSheets[0].insertRule('.option { position: fixed; inset: 0; z-index: 7 }')")
    thread = ask(team, ["Yes"])
    expect(page.locator(".question")).to_have_count(1)
    click_in_place(page)
    expect(page.locator("#toasts")).to_contain_text("nothing was sent")
    assert answers(team, thread) == []


def test_two_taps_on_a_phone_answer_one_worker(board, team, browser):
    threads = [ask(team), ask(team)]
    with browser.new_page(has_touch=True, is_mobile=True, viewport={"width": 390, "height": 800}) as page:
        board.open(page)
        box = page.get_by_role("button", name="Yes").first.bounding_box()
        for _ in range(2):
            page.touchscreen.tap(box["x"] + 9, box["y"] + 9)
            expect(page.locator(".settled")).to_have_count(1)
        page.locator(".question").get_by_role("button", name="No").tap()
        expect(page.locator(".question")).to_have_count(0)
    assert [answers(team, each) for each in threads] == [["Yes"], ["No"]]


def test_newer_questions_do_not_crowd_out_the_one_being_answered(board, team, page):
    thread = team.b.send(to="worker-a", summary="Mine").thread.thread_id
    team.a.claim(thread)
    team.a.update(thread, status="blocked", summary="Which?")
    board.open(page)
    page.get_by_label("Your answer").fill("This one")
    for _ in range(21):
        team.blocked()
    expect(page).to_have_title("(22) Needs you · inbox")
    page.reload()
    card = page.locator(".question", has_text="Mine")
    expect(card.get_by_label("Your answer")).to_have_value("This one")
    card.get_by_role("button", name="Answer").click()
    expect(page).to_have_title("(21) Needs you · inbox")
    assert answers(team, thread) == ["This one"]


def test_reopening_as_before_goes_to_the_pool(board, team, page):
    thread = team.held(pool="coders")
    team.a.fail(thread)
    board.open(page, f"/threads/{thread}")
    page.get_by_role("button", name="Reopen thread").click()
    expect(page.locator("#toasts")).to_contain_text("Reopened for the pool coders")
    assert team.b.claim(pool="coders").thread.thread_id == thread


def test_a_task_or_an_answer_that_was_not_confirmed_is_not_sent_twice(board, team, page):
    board.open(page, "/new")
    page.get_by_label("Subject").fill("Once")
    page.get_by_label("Name of the agent").fill("worker-a")
    lose_next_answer(page)
    page.get_by_role("button", name="Send task").click()
    expect(page.locator(".problem")).to_contain_text("It will not be sent twice")
    page.reload()
    expect(page.get_by_label("Subject")).to_have_value("Once")
    page.get_by_role("button", name="Send task").click()
    expect(page.locator("#toasts")).to_contain_text("already arrived")
    assert len(team.nobody.list().threads) == 1

    thread = team.blocked()
    board.open(page)
    page.get_by_label("Your answer").fill("Green")
    lose_next_answer(page)
    page.get_by_role("button", name="Answer").click()
    expect(page.locator(".notice")).to_contain_text("your answer has already arrived")
    page.get_by_role("button", name="Send as an instruction").click()
    expect(page.locator("#toasts")).to_contain_text("already arrived")
    assert [each.kind for each in team.nobody.show(thread).messages] == ["task", "question", "answer"]


def test_set_aside_hides_only_the_failures_that_were_shown(board, team, page):
    for number in range(23):
        team.a.fail(team.held(subject=f"Task {number}"))
    board.open(page)
    page.get_by_role("button", name="Set aside").click()
    expect(page.locator("#failed .row-link")).to_have_text(["Task 2", "Task 1", "Task 0"])
    team.a.fail(team.held())
    expect(page).to_have_title("(4) Needs you · inbox")
    page.get_by_role("button", name="Show again").press("Enter")
    expect(page).to_have_title("(24) Needs you · inbox")


def test_cancel_names_what_it_strands_and_the_stranded_name_the_cause(board, team, page):
    first = team.sent(subject="Schema")
    last = team.sent(subject="Pages", depends_on=team.sent(subject="Queries", depends_on=first))
    board.open(page, f"/threads/{first}")
    page.get_by_text("Cancel…").click()
    expect(page.locator("#stranded a")).to_have_text(["Queries", "Pages"])
    page.get_by_role("button", name="Cancel thread").click()
    expect(page.locator("#status")).to_have_text("Cancelled")
    board.open(page)
    expect(page.locator(f"#cannot_start-{last}")).to_contain_text("It needs “Schema”, which was cancelled")
    board.open(page, f"/threads/{last}")
    expect(page.locator("#stuck a")).to_have_attribute("href", f"/threads/{first}")


def test_a_draft_is_kept_in_a_new_tab_and_offers_only_what_can_work(board, team, own_page):
    page = own_page
    thread = team.blocked()
    board.open(page)
    page.get_by_label("Your answer").fill("Mine")
    tab = page.context.new_page()
    page.close()
    team.leader.reply(thread, summary="Theirs")
    board.open(tab)
    expect(tab.get_by_label("Your answer")).to_have_value("Mine")
    team.leader.cancel(thread)
    tab.get_by_role("button", name="Reopen with this text").press("Enter")
    expect(tab.locator("#toasts")).to_contain_text("Reopened for worker-a")
    assert team.nobody.show(thread, last=1).messages[0].summary == "Mine"


def test_the_focus_stays_where_the_person_was(board, team, page):
    for subject in ("One", "Two", "Three"):
        team.blocked(subject=subject)
    board.open(page)
    for key in ("j", "j", "Tab", "Escape"):
        page.keyboard.press(key)
    expect(page.locator(":focus")).to_have_text("Two")
    for key in ("Tab", "y", "Control+Enter"):
        page.keyboard.press(key)
    expect(page.locator(".question")).to_have_count(2)
    page.keyboard.press("j")
    expect(page.locator(":focus")).to_have_text("Three")


def test_it_works_by_keyboard(board, team, page):
    thread = team.blocked(subject="Needle")
    team.sent(subject="Hay")
    board.open(page)
    for key in ("j", "Tab", "n", "o", "Control+Enter"):
        page.keyboard.press(key)
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    assert answers(team, thread) == ["no"]
    page.keyboard.press("/")
    expect(page.locator("#search")).to_be_focused()
    page.locator("#connection[data-state=Live]").wait_for()
    page.keyboard.type("needle")
    expect(page.locator(".row-link")).to_have_text(["Needle"])
    expect(page.locator("#search")).to_have_value("needle")
    for key in ("Escape", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("Needle")


def test_it_works_without_scripts(board, team, browser):
    thread = team.blocked()
    with browser.new_page(java_script_enabled=False) as page:
        page.goto(board.url)
        page.get_by_label("Your answer").fill("Plain")
        page.get_by_role("button", name="Answer").click()
        expect(page.locator(".k-answer")).to_contain_text("Plain")
    assert answers(team, thread) == ["Plain"]


def test_notifications_come_once_and_only_when_switched_on(board, team, own_page):
    page = own_page
    # Chromium's shell grants no such permission, so the real one is tried in Firefox.
    page.add_init_script(
        """window.shown = [];
        window.Notification = class extends Notification {
          static permission = "granted";
          static requestPermission = async () => "granted";
          constructor(title, options) { super(title, options); shown.push([title, options.body]); }
        };"""
    )
    board.open(page, "/agents")
    team.blocked()
    expect(page).to_have_title(re.compile(r"\(1\)"))
    page.get_by_label("Desktop notifications").click()
    expect(page.get_by_label("Desktop notifications")).to_have_attribute("aria-pressed", "true")
    team.a.update(team.held(), status="blocked", summary="Ship it?")
    expect(page).to_have_title(re.compile(r"\(2\)"))
    team.a.fail(team.held(subject="Build"), summary="No disk")
    expect(page).to_have_title(re.compile(r"\(3\)"))
    assert page.evaluate("shown") == [["worker-a asks", "Ship it?"], ["Build", "No disk"]]


def test_more_tabs_than_connections_all_stay_live(board, team, own_page):
    page = own_page
    tabs = [page, *(page.context.new_page() for _ in range(6))]
    for tab in tabs:
        board.open(tab, "/runs")
    tabs.pop(0).close()  # the one that listened
    team.blocked()
    for tab in tabs:
        expect(tab).to_have_title("(1) Runs · inbox")


def test_a_page_catches_up_after_the_board_restarts(team, page):
    thread = team.blocked()
    with BoardHere(team.leader) as board:
        board.open(page)
        page.get_by_label("Your answer").fill("Kept")
    expect(page.locator("#outage")).to_contain_text("not answering")
    page.get_by_role("button", name="Answer").click()
    expect(page.locator(".problem")).to_contain_text("send it again")
    team.blocked(subject="Asked meanwhile")
    with BoardHere(team.leader, board.port) as restarted:
        expect(page.locator("#outage")).to_contain_text("restarted")
        restarted.open(tab := page.context.new_page())
        expect(tab.get_by_label("Your answer").first).to_have_value("Kept")
        expect(page.locator(".question").last).to_contain_text("Asked meanwhile")
        page.get_by_role("button", name="Answer").first.click()
        expect(page.locator(".question")).to_have_count(1)
    assert answers(team, thread) == ["Kept"]


def test_it_survives_a_database_that_is_away_and_hides_its_password(page, tmp_path):
    require_binaries()
    with Cluster() as cluster:
        db = cluster.url.replace("postgres@", "postgres:hunter2@")
        with Team(db) as team, Cli(db, tmp_path) as cli, Board(cli) as board:
            team.blocked()
            board.open(page)
            page.get_by_label("Your answer").fill("Kept")
            cluster.stop("immediate")
            expect(page.locator("#outage")).to_contain_text("database cannot be reached")
            away = board.http.get("/")
            assert away.status_code == 503 and "hunter2" not in away.text + page.content()
            page.keyboard.press("Control+Enter")
            expect(page.locator(".problem")).to_contain_text("The server of")
            cluster.start()
            team.blocked()
            expect(page).to_have_title("(2) Needs you · inbox")
            expect(page.locator("#outage")).to_be_hidden()
            expect(page.locator(".problem").first).to_contain_text("The inbox answers now")
            expect(page.get_by_label("Your answer").first).to_have_value("Kept")


def test_untrusted_text_runs_nothing_loads_nothing_and_fits_a_phone(board, team, page):
    with socket.create_server(("127.0.0.1", 0)) as other:
        address = f"http://127.0.0.1:{other.getsockname()[1]}/x"
        text = f"\"'><img src={address}><script>window.ran=1</script> ![a]({address}) {'w' * 200}"
        worker = team["<i>" + "w" * 60]
        thread = team.sent(
            to=worker.agent, subject=text, body=text, run="<u>" + "r" * 99, land="b" * 99, artifact=address
        )
        worker.claim(thread)
        worker.update(
            thread, status="blocked", summary=text, body=f"```\n{text}", payload={"options": [text]}
        )
        page.set_viewport_size({"width": 360, "height": 700})
        run = "/run?id=%3Cu%3E" + "r" * 99
        for path in (
            "/",
            "/threads?q=img",
            f"/threads/{thread}",
            "/runs",
            run,
            "/landing",
            "/agents",
            "/new",
        ):
            board.open(page, path)
            expect(page.locator("#error, main :is(img, script, i, u)")).to_have_count(0)
            assert page.evaluate("!window.ran && document.documentElement.scrollWidth <= innerWidth"), path
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


def test_it_follows_the_colour_scheme(board, page):
    board.open(page)
    for scheme, colour in (("light", "rgb(247, 247, 249)"), ("dark", "rgb(16, 17, 22)")):
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("html")).to_have_css("background-color", colour)
    page.emulate_media(color_scheme="light")
