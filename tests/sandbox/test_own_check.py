"""A task's own check may be an agent's text, so it gets no more than the run's grants."""

from inbox._crew.check import Supervisor, run_check
from inbox._crew.settings import Settings, Shell
from inbox._crew.site import Site
from support import new_repository
from support.landing import commit


def test_only_the_users_check_opens_the_scripts_that_it_names(tmp_path):
    tip = commit(root := new_repository(tmp_path / "shop"), {"till": "1\n"})
    (script := tmp_path / "deploy.sh").write_text("echo made-up\n")
    check = Shell(f"sh {script}")
    site = Site(Settings(str(root), check=check, sandbox=True), str(tmp_path / "inbox.db"), lambda news: None)

    def output(shell):
        return run_check(site, tip, shell, "main", Supervisor(60, lambda: False))[0].output

    assert output(check) == "made-up\n"
    assert "made-up" not in output(Shell(f"cat {script}", from_file=True))


def test_it_cannot_run_the_checkouts_files(tmp_path):
    tip = commit(root := new_repository(tmp_path / "shop"), {"check.sh": "true\n"})
    site = Site(Settings(str(root), sandbox=False), str(tmp_path / "inbox.db"), lambda news: None)
    finished, _ = run_check(site, tip, Shell(f"sh {root}/check.sh"), "main", Supervisor(60, lambda: False))
    assert not finished.ok and "relative to" in finished.output
