"""Each real agent under `inbox run`, as the coder and as the reviewer."""

import json
import subprocess

from support import PATIENCE

from .rigs import process_group
from .scripts import Say, Shell


def test_one_command_takes_a_task_to_main(any_rig, project):
    def script(_):
        yield Shell("echo hello > greeting.txt")
        assert "# Review: Greet" in (yield Say("Greeted.")).text
        yield Shell("inbox approve")
        yield Say("Approved.")

    project.write("tasks.md", "- [ ] Greet\n")
    agents = ["--with", any_rig.name, "--review-with", any_rig.name]
    command = ["inbox", "run", "tasks.md", *agents, "--check", "true", "--land", "main", "--json"]
    command.append("--no-verify")
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with any_rig.model(script) as env, process_group(command, cwd=project.main, env=env, **pipes) as process:
        data = json.loads(process.communicate(timeout=2 * PATIENCE)[0])["data"]
    # Four replies of the model, the last of them after the verdict.
    assert (data["reason"], data["usage"]["output_tokens"]) == ("done", 40)
    assert (project.main / "greeting.txt").read_text() == "hello\n"
