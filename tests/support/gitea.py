"""A real Gitea on loopback, and a repository on it as its people use it."""

import os
import shutil
import subprocess
import uuid

import httpx

from support import PATIENCE, eventually
from support.cluster import Server

PASSWORD = "scratch-pass-1"
_SETTINGS = """
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
"""


def find_gitea():
    return os.environ.get("INBOX_TEST_GITEA") or shutil.which("gitea")


class Gitea(Server):
    """`owner` has the repositories, `bot` and `maria` may write to them, and `stranger` may not."""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def start(self):
        self._client = httpx.Client(timeout=PATIENCE)
        (settings := self.folder / "app.ini").write_text(_SETTINGS.format(folder=self.folder, port=self.port))
        self.hand_over(settings)
        words = [find_gitea(), "-c", settings]
        env = {"HOME": str(self.folder), "PATH": os.environ["PATH"]}
        how = {"cwd": self.folder, "env": env, **self._account}

        def run(*more):
            return subprocess.run([*words, *more], check=True, capture_output=True, text=True, **how).stdout

        run("migrate")
        said = run(
            *("admin", "user", "create", "--username", "root", "--password", PASSWORD, "--admin"),
            *("--email", "root@example.invalid", "--must-change-password=false", "--access-token"),
        )
        self.tokens = {"root": next(each for each in said.split() if len(each) == 40)}
        with open(self.folder / "log", "wb") as log:
            self.process = subprocess.Popen([*words, "web"], stdout=log, stderr=log, **how)
        self._janitor.stdin.write(b"%d\n" % self.process.pid)
        eventually(self._answers, "Gitea to start")
        for name in ("owner", "bot", "maria", "stranger"):
            account = {
                "email": f"{name}@example.invalid",
                "password": PASSWORD,
                "must_change_password": False,
            }
            self.call("root", "POST", "/admin/users", username=name, **account).raise_for_status()
            token = {"name": "tests", "scopes": ["all"]}
            made = self._client.post(
                f"{self.url}/api/v1/users/{name}/tokens", auth=(name, PASSWORD), json=token
            )
            self.tokens[name] = made.json()["sha1"]
        return self

    def stop(self, *how):
        if self.process:
            self._client.close()
            self.process.kill()
            self.process.wait()
            self._janitor.stdin.write(b"\n")

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            return self._client.get(f"{self.url}/api/v1/version").is_success
        except httpx.TransportError:
            return False

    def call(self, who, method, path, **fields):
        headers = {"Authorization": f"token {self.tokens[who]}"}
        url = f"{self.url}/api/v1{path}"
        return self._client.request(method, url, headers=headers, json=fields or None)


class OnGitea:
    def __init__(self, server):
        self._server, name = server, uuid.uuid4().hex[:8]
        self._path, self.token = f"/repos/owner/{name}", server.tokens["bot"]
        self.env = {"GITEA_TOKEN": self.token}
        self.url = f"http://bot:{PASSWORD}@127.0.0.1:{server.port}/owner/{name}.git"
        server.call("owner", "POST", "/user/repos", name=name).raise_for_status()
        for each in ("bot", "maria"):
            self._call("owner", "PUT", f"/collaborators/{each}", permission="write")

    def _call(self, who, method, path, **fields):
        answer = self._server.call(who, method, self._path + path, **fields)
        assert answer.is_success, answer.text
        return answer.json() if answer.content else None

    def until_known(self, *branches):
        """Gitea takes note of a push a little later."""

        def knows():
            listed = self._call("owner", "GET", "/branches") or []
            return (
                set(branches) <= {x["name"] for x in listed} and not self._call("owner", "GET", "")["empty"]
            )

        eventually(knows, "the push to show")

    def protect(self, branch):
        """Only the owner may push to it."""
        who = {"enable_push": True, "enable_push_whitelist": True, "push_whitelist_usernames": ["owner"]}
        self._call("owner", "POST", "/branch_protections", rule_name=branch, **who)

    def requests(self):
        return sorted(self._call("owner", "GET", "/pulls?state=all"), key=lambda each: each["number"])

    def edit(self, number, **fields):
        self._call("owner", "PATCH", f"/pulls/{number}", **fields)

    def job(self, commit, state, said="", name="tests"):
        told = {"state": state, "context": name, "description": said, "target_url": f"{self._server.url}/ci"}
        self._call("owner", "POST", f"/statuses/{commit}", **told)

    def review(self, who, body, approves=False, on=None):
        """`on` is a file, and a comment on its first line."""
        comments = [{"path": on[0], "body": on[1], "new_position": 1}] if on else []
        event = "APPROVED" if approves else "REQUEST_CHANGES"
        self._call(who, "POST", "/pulls/1/reviews", event=event, body=body, comments=comments)

    def squash(self, number):
        """It is refused while Gitea works out whether it can be merged, and for good if it cannot."""
        path, how = f"{self._path}/pulls/{number}/merge", {"Do": "squash", "delete_branch_after_merge": True}
        eventually(lambda: self._server.call("owner", "POST", path, **how).is_success, "the merge")
