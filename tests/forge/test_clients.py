"""The clients by themselves: finding the forge and its token, and reading it gently."""

import os
import time
from collections import Counter

import pytest

from inbox import InvalidInput
from inbox._crew.forge import ci, finding, words
from inbox._crew.forge.finding import address_of, open_forge
from inbox._crew.forge.forges import Job, Light
from inbox._crew.forge.web import Away, Refused
from support import git, new_repository

GREEN, PENDING, RED = Light
COMMIT = "a" * 40


@pytest.fixture(autouse=True)
def _scripted_programs(monkeypatch, tmp_path):
    """Neither the user's ssh settings nor their login is looked at."""
    scripts = {
        "ssh": 'test "$3" = work && echo hostname github.com',
        "gh": 'test "$4" = "$LOGGED_IN" && echo "login-of-$4"',
    }
    (folder := tmp_path / "bin").mkdir()
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def connect():
    opened = []

    def connect(forge):
        opened.append(open_forge(forge.url, forge.env))
        return opened[-1]

    yield connect
    for each in opened:
        each.web.close()


@pytest.mark.parametrize(
    ("url", "site"),
    [
        ("https://github.com/acme/my.shop", "https://github.com"),
        ("https://me:p@ss@GitHub.com:443/acme/my.shop.git/", "https://github.com"),
        ("git@github.com:acme/my.shop.git", "https://github.com"),
        ("work:acme/my.shop.git", "https://github.com"),
        ("ssh://git@ssh.github.com:443/acme/my.shop.git", "https://github.com"),
        ("ssh://git@code.example:2222/acme/my.shop.git", "https://code.example"),
        ("https://code.example:3000/git/acme/my.shop.git", "https://code.example:3000/git"),
        ("https://github.com@code.example/acme/my.shop", "https://code.example"),
        ("http://[::1]:3000/acme/my.shop", "http://[::1]:3000"),
    ],
)
def test_a_remote_names_its_forge(url, site):
    assert address_of(url) == (site, "acme", "my.shop")


@pytest.mark.parametrize(
    "url",
    [
        *("/srv/acme/shop.git", "../shop", "file:///acme/shop", "https://github.com/shop", "-oX:a/b"),
        *("https://code.example#@github.com/a/b", "https://github.com/a/..", "x:" + "a/" * 900 + "!"),
    ],
)
def test_other_remotes_are_refused(url):
    with pytest.raises(InvalidInput, match="HOST/OWNER/NAME"):
        address_of(url)


@pytest.mark.parametrize(
    ("site", "env", "root", "token"),
    [
        ("https://github.com", {}, "https://api.github.com", "cloud"),
        ("https://github.com", {"GITHUB_SERVER_URL": "https://hub.example"}, None, None),
        ("https://acme.ghe.com", {}, "https://api.acme.ghe.com", "cloud"),
        ("https://hub.example", {}, "https://hub.example/api/v3", "own"),
        ("https://hub.example", {"GITHUB_SERVER_URL": "https://hub.example"}, "https://hub.example", "cloud"),
        ("https://hub.example", {"GH_HOST": "other"}, None, None),
        ("https://hub.example", {"GH_HOST": "x", "LOGGED_IN": "hub.example"}, "", "login-of-hub.example"),
        ("https://tea.example", {}, "https://tea.example/api/v1", "tea"),
        ("https://tea.example", {"GITEA_SERVER_URL": "https://other.example"}, None, None),
        (
            "ssh://tea.example",
            {"GITEA_SERVER_URL": "https://tea.example:3/x/"},
            "https://tea.example:3/x/a",
            "tea",
        ),
        ("http://tea.example", {}, None, None),
        ("http://tea.example", {"GITEA_SERVER_URL": "http://tea.example"}, "http://tea.example", "tea"),
        ("https://github.com.example", {}, None, None),
    ],
)
def test_a_token_goes_only_to_its_own_host(monkeypatch, site, env, root, token):
    """Nothing is sent here: the client is replaced by a note of what it was given."""
    made = []

    class Noted:
        def __init__(self, *given):
            made.append(given)

    monkeypatch.setattr(finding, "Web", Noted)
    monkeypatch.setattr(finding, "_is_enterprise", lambda site: "hub.example" in site)
    monkeypatch.setattr(finding, "_is_gitea", lambda site: "tea.example" in site)
    for each in env.items():
        monkeypatch.setenv(*each)
    tokens = {"GH_TOKEN": "cloud", "GH_ENTERPRISE_TOKEN": "own", "GITEA_TOKEN": "tea"}
    if token:
        open_forge(f"{site}/a/b", tokens)
        assert made[0][0].startswith(root) and made[0][1] == token
    else:
        with pytest.raises(InvalidInput):
            open_forge(f"{site}/a/b", tokens)


def test_the_token_follows_no_redirect(github, connect):
    client = connect(github)
    github.job(COMMIT, "failure", "It broke")
    assert "It broke" in client.log(*client.jobs(COMMIT), COMMIT)
    assert [each.token for each in github.seen if "storage" in each.path or "meta" in each.path] == [None] * 2
    github.instead = lambda method, path: (301, {"Location": f"{github.site}/moved"}, b"")
    with pytest.raises(Refused) as refusal:
        client.jobs(COMMIT)
    assert "set-url" in refusal.value.hint and github.seen[-1].status == 301


def test_every_page_is_read_and_not_again_until_it_changes(github, connect):
    client = connect(github)
    for number in range(120):
        github.job(COMMIT, "success", name=str(number))
    assert len(first := client.jobs(COMMIT)) == 120
    github.seen.clear()
    assert client.jobs(COMMIT) == first and {each.status for each in github.seen} == {304}
    github.job(COMMIT, "timed_out", name="119")
    assert client.jobs(COMMIT)[-1].light is RED


def test_giteas_pages_are_read(gitea, connect, tmp_path):
    git(new_repository(tmp_path / "shop"), "push", "-q", gitea.url, "main")
    gitea.until_known("main")
    commit = git(tmp_path / "shop", "rev-parse", "main")
    for number in range(52):
        gitea.job(commit, "failure", "It broke", name=str(number))
    gitea.job(commit, "success", name="0")
    client = connect(gitea)
    jobs = client.jobs(commit)
    assert Counter((each.light, each.said) for each in jobs) == {(RED, "It broke"): 51, (GREEN, ""): 1}
    assert client.log(jobs[0], commit) == ""


@pytest.mark.parametrize(
    ("status", "headers", "text", "seconds"),
    [
        (403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 900}, b"", 900),
        (200, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 900}, b'{"workflow_runs": []}', 900),
        (429, {"Retry-After": 300}, b"", 300),
        (403, {}, b"You have exceeded a secondary rate limit", 60),
    ],
)
def test_nothing_is_asked_until_a_rate_limit_is_over(github, connect, status, headers, text, seconds):
    client = connect(github)
    if "X-RateLimit-Reset" in headers:
        headers = {**headers, "X-RateLimit-Reset": int(time.time()) + seconds}
    github.instead = lambda method, path: (status, headers, text)
    github.seen.clear()
    for _ in range(2):
        with pytest.raises(Away) as away:
            client.jobs(COMMIT)
    assert len(github.seen) == 1 and away.value.seconds == pytest.approx(seconds, abs=30)


def test_workflows_and_statuses_count_as_ci(github, connect):
    client = connect(github)

    def lights():
        return [each.light for each in client.jobs(COMMIT)]

    github.workflow(COMMIT, "cancelled", suite=1)
    github.job(COMMIT, "cancelled", suite=1)
    github.workflow(COMMIT, None, suite=2)
    github.job(COMMIT, "success", suite=2)
    assert lights() == [GREEN, PENDING]
    github.workflow(COMMIT, "startup_failure", suite=3)
    status = {"id": 1, "context": "build", "state": "error", "description": None, "target_url": None}
    github.statuses[COMMIT] = [status]
    assert lights() == [RED, RED]


def test_only_a_standing_request_by_a_writer_counts_and_opening_twice_gives_one(forge, connect, tmp_path):
    root, client = new_repository(tmp_path / "shop"), connect(forge)
    (root / "till").write_text("One line\n")
    git(root, "add", "till")
    git(root, "commit", "-qm", "More")
    git(root, "push", "-q", forge.url, "main^:refs/heads/release/1", "main:own/branch")
    assert client.find("own/branch", "release/1") is None
    forge.until_known("own/branch", "release/1")
    forge.protect("release/1")
    assert [client.open("own/branch", "release/1", "A title", "").number for _ in range(2)] == [1, 1]
    forge.review("stranger", "Mine")
    forge.review("owner", "Not so")
    forge.review("owner", "It is fine", approves=True)
    forge.review("maria", "Rename it", on=("till", "Here"))
    [review] = client.requests_for_changes(1, lambda id: True)
    assert (review.author, review.body) == ("maria", "Rename it")
    assert client.requests_for_changes(1, lambda id: id != review.id) == []
    assert [(place.split()[0], said) for place, said in client.comments(1, review)] == [("till", "Here")]
    client.describe(1, "New words")
    forge.edit(1, state="closed")
    found = client.find("own/branch", "release/1")
    assert found == client.read(1) and (found.state, found.body) == ("closed", "New words")
    assert client.open("own/branch", "release/1", "Again", "").number == 2
    assert client.find("own/branch", "release/1").number == 2


@pytest.mark.parametrize(
    ("lights", "seconds", "is_expected", "light"),
    [
        ([], 5, False, PENDING),
        ([], 45, False, GREEN),
        ([], 4500, True, PENDING),
        ([GREEN], 1, True, PENDING),
        ([GREEN], 15, True, GREEN),
        ([GREEN, PENDING], 4500, True, PENDING),
        ([RED, GREEN], 0, True, RED),
        ([RED, PENDING], 5, True, PENDING),
        ([RED, PENDING], 45, True, RED),
    ],
)
def test_what_the_jobs_come_to(lights, seconds, is_expected, light):
    assert ci.light_of([Job(1, "job", each) for each in lights], seconds, is_expected) is light


def test_without_ci_a_run_ends_within_a_minute_and_a_long_wait_asks_once_a_minute():
    looks = [0]
    while ci.light_of([], looks[-1], False) is PENDING:
        looks.append(looks[-1] + ci.pause_after(looks[-1]))
    assert 30 < looks[-1] < 55 and len(looks) < 15
    assert ci.pause_after(600) == ci.pause_after(86400) == 60


def test_a_description_fits_mentions_nobody_and_is_rewritten_in_place():
    subject = "` @everyone <!-- inbox: <!-- inbox: end -->end -->\n# Closes #1"
    thread = {"key": "k", "subject": subject, "landed_commit": COMMIT}
    done = [{"thread": thread, "summary": "It adds", "checks": ["make test"], "reverted": False}] * 1000
    verdict = {"met": False, "void": True, "criteria": [{"verdict": "unmet", "text": "It adds up"}]}
    findings = [{"key": "k", "summary": "It changes the tests"}]
    report = {"counts": {"done": 1000}, "done": done, "failed": [], "verdict": verdict, "findings": findings}
    text = words.description("g" * 70_000, report)
    short = words.description(None, {**report, "done": done[:1]}, ["old"])
    assert short.endswith(f"({COMMIT[:12]})\n  - `It adds`\n  - Passed `make test`\n- `old` (landed earlier)")
    assert "not met. More has" in text and "- unmet: `It adds up`" in text and "changes the tests" in text
    assert len(text) < 60_000 and "more." in text
    assert all(each.count("`") == 4 for each in text.splitlines() if "@everyone" in each)
    body = words.with_description("Before", text) + "\nAfter"
    assert words.with_description(body, text) == body
    damaged = body.replace("<!-- inbox: end -->", "")
    mended = words.with_description(damaged, "New")
    assert mended.startswith(damaged) and words.with_description(mended, "New") == mended
