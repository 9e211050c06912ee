"""Chooses commands and their options: mostly ones that make sense, sometimes ones that must be refused."""

from itertools import count

from evidence.records import CLOSED, HELD, PRIORITIES

AGENTS = ("lead", "ann", "bob")
_POOLS = ("red", "blue")
_RUNS = ("one", "two")
_LEASES = (10, 60, 1800, 100_000)
WEIGHTS = {
    **{"send": 5, "claim": 12, "update": 6, "ask": 7, "reply": 7, "instruct": 4, "wait_reply": 6, "done": 6},
    **{"fail": 3, "read": 4, "fetch": 3, "show": 3, "reopen": 3, "renew": 2, "release": 2, "reassign": 2},
    **{"edit": 2, "wait": 2, "cancel": 1, "plan": 1, "broadcast": 1, "dismiss": 1},
    **{"list": 1, "status": 1, "search": 1, "approve": 2, "reject": 1, "take_landings": 1},
    **{"begin_landing": 1, "finish_landing": 1, "return_landing": 1, "call_off_landing": 1},
    **{"release_landings": 1, "escalate": 1, "note_finding": 1},
}
_PATHS = (["src"], ["src/a.py"], ["src/b.py", "docs"])
_LANDER = "lander"


class Moves:
    def __init__(self, model):
        self.model = model
        self.tokens = {}
        self._focus = None
        self._numbers = count()

    def choose(self, dice, move=None):
        """An agent, a command and its keywords."""
        self.dice = dice
        move = move or dice.choices(list(WEIGHTS), WEIGHTS.values())[0]
        move = move if self.model.tasks else "send"
        agent, options = getattr(self, move)()
        return agent, "send" if move == "instruct" else move, options

    def choose_step(self, dice):
        """A move that takes a thread with steps further, or that gets in its way."""
        self.dice = dice
        tasks = [task for task in self.model.tasks if task.workers and (task.lease or self.model.due(task))]
        if not tasks or dice.random() < 0.1:
            return "lead", "send", {"summary": self._text(), **self._destination(), **self._steps()}
        task = self._focus = max(dice.choices(tasks, k=2), key=lambda task: task.step != "work")
        moves = {
            "work": ["done"] if task.lease else ["claim"],
            "review": ["approve", "approve", "approve", "reject", "escalate", "claim", "instruct"],
            "land": ["take_landings"] * 5 + ["instruct"],
        }[task.step]
        if task.step == "land" and task.lease:
            moves = ["begin_landing", "begin_landing", "return_landing", "note_finding"]
            if task.is_landing:
                moves = ["finish_landing", "finish_landing", "release_landings", "cancel", "instruct"]
        try:
            return self.choose(dice, dice.choice(moves))
        finally:
            self._focus = None

    def _usually(self, likely, otherwise):
        likely = [each for each in likely if each]
        return self.dice.choice(likely if likely and self.dice.random() < 0.85 else otherwise)

    def _some(self, **choices):
        return {
            name: self.dice.choice(values) for name, values in choices.items() if self.dice.random() < 0.3
        }

    def _flag(self):
        return self.dice.random() < 0.3

    def _one_of(self, likely):
        return self._focus or self._usually(filter(likely, self.model.tasks), self.model.tasks)

    def _task(self, *statuses):
        return self._one_of(lambda task: task.status in statuses)

    def _tasks(self):
        return self.dice.sample(self.model.tasks, min(len(self.model.tasks), self.dice.choice((1, 1, 2))))

    def _anyone(self):
        return self.dice.choice(AGENTS)

    def _leader(self):
        return self._usually(["lead"], AGENTS)

    def _text(self):
        return f"text{next(self._numbers)}x"

    def _commit(self):
        return f"{next(self._numbers):040x}"

    def _steps(self):
        review = self.dice.choice(({"reviewer": self._anyone()}, {"review_pool": self.dice.choice(_POOLS)}))
        steps = self.dice.choice((review, {"land": "main"}, {"land": "main", **review}))
        return {**steps, "max_rounds": self.dice.choice((1, 2, 3)), **self._some(paths=_PATHS)}

    def _destination(self):
        return (
            {"pool": self.dice.choice(_POOLS)} if self._flag() else {"to": self._usually(AGENTS[1:], AGENTS)}
        )

    def _as_holder(self, **options):
        task = self._one_of(lambda task: task.lease or task.lapsed)
        agent = self._usually([task.last_holder], AGENTS)
        token = self._usually([self.tokens.get((task, agent))], ["lease_stale"]) if self._flag() else None
        return agent, {"thread": task, "lease_token": token, **options}

    def send(self):
        options = self._some(
            priority=PRIORITIES, run=_RUNS, max_attempts=(1, 2, 9), depends_on=[self._tasks()], paths=_PATHS
        )
        options |= self._steps() if self._flag() else {}
        return self._leader(), {"summary": self._text(), **self._destination(), **options}

    def plan(self):
        tasks = [
            {"key": key, "summary": self._text(), "depends_on": needs, **self._destination()}
            for key, needs in (("a", []), ("b", ["a"]), ("c", self.dice.choice((["b"], ["a", "b"]))))
        ]
        return self._leader(), {"file": {"run": self._text(), "tasks": tasks}}

    def instruct(self):
        options = self._some(to=AGENTS, kind=("control", "progress", "question"))
        return self._leader(), {"thread": self._task("pending", *HELD), "summary": self._text(), **options}

    def reply(self):
        task = self._task("blocked")
        questions = [mail for mail in task.mail if mail.kind == "question"]
        options = self._some(in_reply_to=questions) if questions else self._some(to=AGENTS)
        return self._leader(), {"thread": task, "summary": self._text(), **options}

    def broadcast(self):
        return self._leader(), {"summary": self._text(), **self._some(run=_RUNS)}

    def claim(self):
        task = self._task("pending")
        options = {"thread": task} if self._flag() else {"pool": task.pool}
        return self._usually([task.assignee], AGENTS), {"lease_seconds": self.dice.choice(_LEASES), **options}

    def renew(self):
        return self._as_holder(**self._some(lease_seconds=_LEASES))

    def update(self):
        return self._as_holder(status=self.dice.choice(("in_progress", "blocked")), summary=self._text())

    def ask(self):
        agent, options = self._as_holder(timeout_seconds=0)
        asked = options["thread"].latest("question")
        return agent, {**options, "summary": asked.summary if asked and not self._flag() else self._text()}

    def done(self):
        files = self._usually([1], [0, 1])
        no_changes = self._usually([True], [False]) if not files else self.dice.random() < 0.05
        return self._as_holder(
            summary=self._text(),
            force=self._flag(),
            commit=self._commit(),
            files=files,
            no_changes=no_changes,
        )

    def approve(self):
        task = self._one_of(lambda task: task.step == "review")
        agent = self._usually([task.assignee, task.assignee, task.creator], AGENTS)
        options = self._some(commit=[task.commit, task.commit, self._commit()])
        token = self.tokens.get((task, agent)) if self._flag() else None
        return agent, {
            "thread": task,
            "summary": self._text(),
            "lease_token": token,
            "commit": None,
            **options,
        }

    reject = escalate = approve

    def _as_lander(self, **options):
        """Two landers take turns, under one name."""
        token = self._usually([task.lease.token for task in self.model.batch()], ("lease_one", "lease_two"))
        return _LANDER, {"branch": "main", "lease_token": token, **options}

    def _to_land(self):
        return list(dict.fromkeys(self._one_of(lambda task: task.step == "land") for _ in range(2)))

    def take_landings(self):
        return self._as_lander(thread_ids=self._to_land(), lease_seconds=self.dice.choice(_LEASES))

    def note_finding(self):
        kind = self.dice.choice(("protected", "tests_changed"))
        return self._as_lander(thread=self._to_land()[0], kind=kind, summary=self._text())

    def begin_landing(self):
        return self._as_lander(thread_ids=self._to_land(), base=self._commit(), tip=self._commit())

    def finish_landing(self):
        return self._as_lander(landed={task: self._commit() for task in self._to_land() if task.is_landing})

    def return_landing(self):
        task = self._to_land()[0]
        is_agreed = task.creator in (task.author, task.approved_by)
        reason = self.dice.choice(("conflict", "check_failed" if is_agreed else "protected", "tests_changed"))
        files = ["CHANGES"] if reason == "conflict" else []
        return self._as_lander(thread=task, reason=reason, summary=self._text(), body="", files=files)

    call_off_landing = release_landings = _as_lander

    def fail(self):
        return self._as_holder(summary=self._text(), retry=not self._flag())

    def release(self):
        return self._as_holder(summary=self._text())

    def cancel(self):
        return self._leader(), {"thread": self._task("pending", *HELD), "reason": self._text()}

    def reassign(self):
        return self._leader(), {"thread": self._task("pending", *HELD), **self._destination()}

    def reopen(self):
        options = self._destination() if self._flag() else {}
        return self._leader(), {"thread": self._task(*CLOSED), "summary": self._text(), **options}

    def edit(self):
        options = self._some(priority=PRIORITIES, depends_on=([], self._tasks(), self._tasks()))
        return self._leader(), {"thread": self._task("pending"), "subject": self._text(), **options}

    def dismiss(self):
        return self._leader(), self._destination()

    def fetch(self):
        options = {
            "pool": None,
            "status": None,
            **self._some(pool=_POOLS, status=("pending", *HELD, *CLOSED)),
        }
        return self._anyone(), {"unread": self._flag(), "limit": self.dice.choice((1, 20)), **options}

    def list(self):
        filters = self._some(
            status=("pending", *CLOSED), assigned_to=AGENTS, created_by=AGENTS, pool=_POOLS, run=_RUNS
        )
        return self._anyone(), {"limit": self.dice.choice((2, 50)), **filters}

    def show(self):
        options = self._some(last=(1, 2), unread=[True])
        return self._anyone(), {"thread": self._task(*HELD), "mark_read": not self._flag(), **options}

    def read(self):
        options = self._some(timeout_seconds=[0])
        return self._anyone(), {"limit": self.dice.choice((1, 3, 20)), "peek": self._flag(), **options}

    def wait_reply(self):
        task = self._task("blocked", "in_progress", "done")
        options = self._some(kinds=(["question"], ["progress", "result"]), after_message=task.mail)
        agent = self._usually([task.assignee, task.assignee, task.creator], AGENTS)
        return agent, {"thread": task, "timeout_seconds": 0, **options}

    def wait(self):
        options = {"run": self.dice.choice(_RUNS)} if self._flag() else {"thread": self._tasks()}
        if self._flag():
            options = {"thread": [self._one_of(lambda task: task.is_lost)]}
        return self._leader(), {"timeout_seconds": 0, **options}

    def status(self):
        return self._anyone(), {}

    def search(self):
        return self._anyone(), {"text": self.dice.choice(self.model.tasks).mail[0].summary}
