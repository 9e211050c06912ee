"""Careless agents and a busy user run random ordinary git commands during a run.

INBOX_TEST_SEED picks other commands, and `make soak` tries more seeds.
"""

import os
import random
import subprocess
from pathlib import Path

import pytest
from evidence import SEED, SOAK

from support import eventually, git
from support.run import task

SEEDS = range(SEED, SEED + (20 if SOAK else 1))
NEEDS = {"a": [], "b": [], "c": ["a"], "d": ["b"]}
TURNS = 6
# Each acts in a folder of its own, $OWN, and each step has a name of its own, $N.
WRITE = 'mkdir -p $OWN; echo "$OWN $N" > $OWN/$N'
SETTINGS = [
    *("user.name Other", "color.ui always", "status.showUntrackedFiles no", "diff.noprefix true"),
    *("grep.patternType fixed", "log.decorate full", "merge.conflictStyle diff3", "merge.ff only"),
    *("core.abbrev 5", "core.fileMode false", "core.logAllRefUpdates false", "diff.renames copies"),
]
COMMON = [
    *[WRITE] * 3,
    *[f"{WRITE}; git add -A; git commit -m $N"] * 3,
    'mkdir -p $OWN; echo "$OWN $N" >> $OWN/log',
    "git add -A",
    "git commit -am $N",
    "git add -A; git commit --amend --no-edit",
    "git stash",
    "git stash -u",
    "git stash pop || git reset",
    "git reset",
    "git reset --hard",
    "git checkout -- .",
    "git checkout -b $N",
    "git checkout main",
    "git checkout --detach",
    "git checkout -",
    "git branch $N",
    "git tag $N",
    "git rebase main || git rebase --abort",
    "git clean -fdx",
    "git gc",
    "git config {setting}",
]
AGENTS = [
    *COMMON,
    *(f"git reset --{how} HEAD~1" for how in ("soft", "mixed", "hard")),
    "git checkout HEAD~1",
    "git branch -f main HEAD",
    "git branch -D main",
    "git tag -f v1",
    "git rebase --root --force-rebase",
    "git stash clear",
    "git gc --prune=now",
    "git push --all",
]
# Whoever drops a landed commit means to lose it, so the user drops only their own.
IS_OWN = "git cat-file commit HEAD | grep ^user-"
USERS = [*COMMON, *(f"{IS_OWN} && git reset --{how} HEAD~1" for how in ("soft", "hard"))]

# Only its first attempt is careless. Each ends by noting its files, and the blobs that it has put aside.
AGENT = f"""
OWN=$(sed -n 's/.*DO: //p' | head -n 1); N=last
if mkdir "$OUT/$OWN.began"; then . "$OUT/$OWN.sh"; fi > /dev/null 2>&1 < /dev/null
N=last-$$; {WRITE}
find $OWN -type f | xargs grep -H "" > "$OUT/$OWN.files"
{{
  find $OWN -type f | git hash-object --stdin-paths
  stashes=$(git stash list --format='%H %H^3')
  for each in $stashes $(git for-each-ref --no-merged=HEAD --format='%(objectname)' refs/heads); do
    git ls-tree -r --format='%(objectname)' $each -- $OWN 2> /dev/null
  done
}} >> "$OUT/$OWN.blobs"
true
"""
# The user acts while a check runs: git's own commands are not safe against a branch that moves under them.
CHECK = 'touch "$OUT/turn"; while test -e "$OUT/turn"; do sleep 0.02; done'
USERS_THINGS = """
git for-each-ref --format='%(refname) %(objectname)' | grep -Ev '^refs/(heads/main |heads/inbox/|inbox/)'
git stash list --format='%H %gs'; cat .git/config
git symbolic-ref -q HEAD || git rev-parse HEAD
git ls-files --stage mine; git ls-tree -r main mine; grep -r "" mine | sort
"""


def steps(chance, commands, count, name):
    chosen = (chance.choice(commands).format(setting=chance.choice(SETTINGS)) for _ in range(count))
    return "".join(f"N={name}-{at}; {each}\n" for at, each in enumerate(chosen))


def shell(folder, script):
    env = {**os.environ, "OWN": "mine", "GIT_EDITOR": "true"}
    return subprocess.run(["sh", "-c", script], cwd=folder, env=env, capture_output=True, text=True).stdout


def blobs_within_reach(folder):
    """Those of a checkout's files, refs and stashes."""
    listed = "git rev-list --objects --all $(git stash list --format=%H); "
    return set(shell(folder, listed + "git ls-files -co | git hash-object --stdin-paths").split())


@pytest.mark.parametrize("seed", SEEDS)
def test_only_accepted_work_lands_and_nobody_loses_anything(project, seed):
    chance, root, out = random.Random(seed), project.root, project.out
    project.commit("shared", "Nobody touches this\n")
    git(root, "tag", "v1")
    project.write_plan(*(task(key, key, depends_on=needs) for key, needs in NEEDS.items()))
    for key in NEEDS:
        (out / f"{key}.sh").write_text(script := steps(chance, AGENTS, 12, key))
        print(f"{key}:\n{script}")

    def act(turn):
        print(f"user:\n{(script := steps(chance, USERS, 5, f'user-{turn}'))}")
        shell(root, script)
        return shell(root, USERS_THINGS), git(root, "rev-parse", "main")

    left, tip = act(turn := 0)
    flags = ("--land", "main", "--check", CHECK, "--concurrency", 2)
    run = project.start(*flags, "--", "sh", "-c", AGENT)
    while True:
        eventually(lambda: (out / "turn").exists() or run.poll() is not None, "a check or the run's end")
        assert shell(root, USERS_THINGS) == left
        assert all(
            git(root, "log", "-1", "--format=%(trailers:key=Inbox-Thread)", each)
            for each in git(root, "rev-list", f"{tip}...main").split()
        )
        assert git(root, "merge-base", tip, "main") == tip
        if run.poll() is not None:
            break
        if (turn := turn + 1) < TURNS:
            left, tip = act(turn)
        (out / "turn").unlink()
    answer = run.answer()
    print(answer.stderr)
    assert answer.code == 0

    accepted = {line for key in NEEDS for line in (out / f"{key}.files").read_text().splitlines()}
    on_main = git(root, "grep", "--no-color", "", "main", "--", ":!mine").splitlines()
    assert {each.removeprefix("main:") for each in on_main} == {*accepted, "shared:Nobody touches this"}
    assert git(root, "status", "--porcelain", "-uall", "--", ":!mine") == ""
    kept = [each.parent for each in Path(os.environ["XDG_STATE_HOME"]).glob("**/threads/*/clone/.git")]
    within_reach = set().union(*map(blobs_within_reach, [root, *kept]))
    for key in NEEDS:
        assert set((out / f"{key}.blobs").read_text().split()) <= within_reach, key
