"""The board's addresses and sessions on a server, which any server of the database honours."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from inbox._board.sign_in import ADDRESS_SECONDS, SESSION_SECONDS
from support.server import Served


@pytest.fixture
def served(db):
    with Served(db) as served:
        yield served


def visit(served, path="/", session=None, method="GET", **options):
    headers = {
        "origin": served.url,
        **({"cookie": f"inbox_session_{served.port}={session}"} if session else {}),
    }
    return httpx.request(method, served.url + path, headers=headers, trust_env=False, verify=False, **options)


def session_of(served, token):
    (session,) = visit(served, "/sign-in", method="POST", data={"token": token}).cookies.values()
    return session


def test_a_session_is_no_token_and_ends_with_a_sign_out_its_time_or_its_token(served, clock):
    token = served.token("boss", "admin")
    first, second = session_of(served, token), session_of(served, token)
    assert served.post(first, "/v1/list").status_code == visit(served, session=token).status_code == 401
    with Served(served.db) as other:
        assert visit(other, session=first).status_code == 200
        visit(other, "/sign-out", first, "POST")
    assert [visit(served, session=each).status_code for each in (first, second)] == [401, 200]
    clock.advance(SESSION_SECONDS)
    third = session_of(served, token)
    assert [visit(served, session=each).status_code for each in (second, third)] == [401, 200]
    served.revoke("boss")
    assert visit(served, session=third).status_code == 401


def test_an_address_lets_one_browser_in_and_a_token_is_no_address(served, clock):
    token = served.token("boss", "leader")
    path, late = (served.post(token, "/sign-in").json()["data"]["path"] for _ in range(2))
    with ThreadPoolExecutor() as threads:
        assert sorted(threads.map(lambda _: visit(served, path).status_code, range(4))) == [
            303,
            401,
            401,
            401,
        ]
    clock.advance(ADDRESS_SECONDS)
    assert visit(served, late).status_code == visit(served, f"/?token={token}").status_code == 401
    assert served.post(served.token("w", "worker"), "/sign-in").status_code == 403
