"""The commands that land code."""

from __future__ import annotations

from inbox._commands import CODING, Command, Option
from inbox._commands.leading import VERDICT
from inbox._commands.options import REASON, THREAD
from inbox._commands.runner import NO_SANDBOX, RUNNER_LEASE_SECONDS

CHECK_TIMEOUT_SECONDS = 3600

# `inbox run` takes these too.
NO_CHECK = Option("--no-check", "", "Land changes without testing them")
CHECK_TIMEOUT = Option(
    "--check-timeout-seconds",
    "S",
    "A check that runs longer has failed",
    "number",
    default=CHECK_TIMEOUT_SECONDS,
)
CHECK_CONCURRENCY = Option(
    "--check-concurrency", "N", "How many checks may run side by side", "int", default=1
)

COMMANDS = [
    Command(
        "land",
        CODING,
        "Merge the work that was handed in, once it passes the check",
        [
            Option("--branch", "NAME", "The branch to serve", default="the one in inbox.toml"),
            Option("--check", "COMMAND", "A shell command that must pass on the merged code"),
            NO_CHECK,
            CHECK_TIMEOUT,
            CHECK_CONCURRENCY,
            NO_SANDBOX,
            Option("--push", "REMOTE", "Land on the branch there, and fetch the threads' commits from it"),
            Option("--until-idle", "", "Exit once nothing is left that it can land now"),
            Option("--copy", "GLOB", "Copy these untracked files, such as .env, for the check", "texts"),
            Option("--prepare", "COMMAND", "A shell command that runs before each check"),
            Option("--worktrees-in", "DIR", "Where the check's clones go", default="your state folder"),
            Option(
                "--lease-seconds",
                "S",
                "How soon another takes over if the lander dies",
                "number",
                default=RUNNER_LEASE_SECONDS,
            ),
        ],
        [
            'inbox land --branch main --check "pytest -q"',
            'inbox land --branch main --check "make test" --push origin --until-idle',
        ],
        "It serves the threads that were sent with --land for this branch. Each lands as one plain commit, "
        "or goes back to work with the conflicting files or the check's output. The check runs the "
        "agents' code in a clean clone, in the sandbox. "
        "A run's threads are taken only with that run's check.",
        handler="crew.land:land",
    ),
    Command(
        "diff",
        CODING,
        "Show a thread's own changes",
        [
            THREAD,
            Option("--stat", "", "Only the files, and how many lines each changes"),
            Option("--since-review", "", "Only what has changed since the last verdict"),
        ],
        ["inbox diff keygen", "inbox diff --thread keygen --stat"],
        "It shows the commit that was handed in, or while the thread is at work its branch. The change is "
        "counted from the thread's own base, so it holds no other task's work.",
        handler="crew.diff:diff",
    ),
    Command(
        "revert",
        CODING,
        "Take a landed task back, through the lander and its check",
        [Option("--thread", "ID", "The task, by its key or id", required=True), REASON],
        ["inbox revert cache", 'inbox revert v2/cache --reason "It serves stale prices"'],
        "It opens a thread that undoes the task's commit, or those of its parts. An agent gets that only if "
        "it conflicts or fails the check. No later start of the plan builds the task again. Dependents that "
        "have landed are named and stay, and those that have not started are cancelled.",
    ),
    Command(
        "escalate",
        CODING,
        "Pass a review up to the thread's creator",
        VERDICT,
        ['inbox escalate retries "It drops the timeout test, and the task does not say whether it may"'],
        "For a reviewer who cannot decide. It costs no round, and the creator then approves or rejects.",
    ),
]
