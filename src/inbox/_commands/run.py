"""The commands that play a whole plan."""

from __future__ import annotations

from inbox._commands import CODING, CONNECTING, Command, Option, lander, runner
from inbox._commands.options import BACKLOG, ENCODING
from inbox._model import DEFAULT_MAX_ROUNDS

COMMANDS = [
    Command(
        "run",
        CODING,
        "Take a goal or a plan to merged, tested code",
        [
            Option("file", "PLAN", "A plan, a backlog, or a text that is a goal; - is stdin", "file"),
            runner.COMMAND,
            Option("--goal", "TEXT", "What you want, or a file that says it. The agent plans the tasks"),
            Option("--yes", "", "Accept the proposed settings and the agent's plan unseen"),
            Option("--no-verify", "", "Do not have the merged code tried against the goal"),
            runner.WITH,
            runner.CONCURRENCY,
            Option("--land", "BRANCH", "Merge each task into this branch", keyword="branch"),
            Option(
                "--check", "COMMAND", "A shell command that must pass: before landing, else after the work"
            ),
            lander.NO_CHECK,
            Option(
                "--review-with",
                "AGENT",
                "Have this coding agent review every task",
                choices=runner.AGENT_NAMES,
            ),
            Option("--reviewer", "NAME", "Have this person review every task"),
            Option("--review-pool", "NAME", "Have this pool review every task"),
            Option("--no-review", "", "Drop the reviewer that the run was started with"),
            Option(
                "--max-rounds",
                "N",
                "How often a task may be handed in, and the goal verified",
                "int",
                default=DEFAULT_MAX_ROUNDS,
            ),
            Option("--push", "REMOTE", "Land on the branch there, and publish each task's branch"),
            Option("--pr", "", "Land on a branch of the run's own, with a pull request into --land's"),
            *runner.LIMITS,
            lander.CHECK_TIMEOUT,
            lander.CHECK_CONCURRENCY,
            Option("--worktree", "", "Refuse to run outside git. In git, each task always gets a clone"),
            *runner.WORKTREE_OPTIONS,
            runner.BRIEF,
            runner.LEASE_SECONDS,
            Option("--run", "NAME", "The run's name", default="the plan's `run`, else the file's name"),
            *BACKLOG,
            ENCODING,
            Option("--dry-run", "", "Show the tasks and who would do them, and run nothing"),
        ],
        [
            'inbox run --goal "Add refunds to the till, with docs"',
            'inbox run plan.yaml --with claude --concurrency 4 --check "pytest -q" --land main',
            'inbox run tasks.md --with codex --review-with claude --check "make test" --land main',
            'inbox run plan.yaml --with claude --check "make test" --land main --pr',
            "inbox run plan.yaml -- ./agent.sh",
        ],
        "It tries the agent and the check, applies the plan, and runs the agents and the lander. At a "
        "terminal you answer questions and give reviews in place. It waits while a person can help, ends "
        "with the report, and exits 0 if all is done, else 11. After Ctrl-C or a kill, the same command "
        "carries on. inbox.toml can hold the check, the branch and each pool's agent. A run that "
        "lands is verified at the end, if it has criteria or its agent is one of --with's.",
        handler="crew.run:run",
    ),
    Command(
        "demo",
        CONNECTING,
        "Watch it work, with scripted agents",
        [
            Option("--code", "", "Take a goal to verified code in a scratch repository, as `run` does"),
            Option("folder", "FOLDER", "The files to analyse", default="part of Python's standard library"),
            Option("--board", "", "Play it on the board, where you answer the question"),
            Option("--port", "N", "The board's port", "int", default="a free one"),
            Option("--no-open", "", "Do not open the board in a browser"),
        ],
        ["inbox demo --code", "inbox demo", "inbox demo ./src --board"],
        "Without --code, a leader and two workers analyse a folder, which they only read. Either way they "
        "are real processes on a scratch database.",
        handler="crew.demo:demo",
    ),
]
