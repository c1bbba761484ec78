"""Someone who works on one of the projects, and hands tasks to gt."""

import json
import subprocess

from tests.projects.projects import FORBIDDEN
from tests.support.cli import installed_gt
from tests.support.waiting import until

# It records whether a hook refused its first commit, and whether the tests pass in its sandbox.
AGENT = """
[ -e ~/{name}.started ] && exec sleep 1000  # It was sent back.
touch ~/{name}.started; sleep 1
(
    echo '{forbidden}' > note.txt; git add note.txt
    if git commit -qm Note; then git reset -q --hard HEAD~; else touch ~/{name}.refused; fi
    git rm -qf --ignore-unmatch note.txt
    {change}
    ({test}) && touch ~/{name}.passed
    git add -A && git commit -qm 'A {name} change' && gt done || touch ~/{name}.stuck
) > ~/{name}.log 2>&1
sleep 1000
"""


class Developer:
    """Someone with a shell in their checkout of a project."""

    def __init__(self, tmp, project):
        self.project, self.home, self.checkout = project, tmp / "home", tmp / "project"
        project.unpack(self.checkout)
        shell(self.checkout, f"git init -q\n{project.adopt}\ngit add -A; git commit -qm Start")
        shell(self.checkout, project.install)
        show = "python3 -c 'import json, os; print(json.dumps(dict(os.environ)))'"
        self.env = json.loads(shell(self.checkout, f"{project.activate}\n{show}"))

    def gt(self, *args):
        return installed_gt(*args, cwd=self.checkout, env=self.env)

    def hand_out(self, name, change):
        """Sling a change, and return its merge request once the queue has settled it."""
        script = self.home / f"{name}.sh"
        fields = {"name": name, "change": change, "test": self.project.test}
        script.write_text(AGENT.format(forbidden=FORBIDDEN, **fields))
        slung = self.gt("sling", f"Make a {name} change", "--agent", f"sh {script}", "--json")
        print(slung.err)

        def settled():
            assert not self.noted(f"{name}.stuck"), (self.home / f"{name}.log").read_text()
            requests = self.gt("mq", "list", "--all", "--json").json
            ours = next((each for each in requests if each["issue"] == slung.json["issue"]), None)
            is_busy = ours and ours["status"] in ("queued", "processing") and not ours["reason"]
            return None if is_busy else ours

        request = until(settled, 400, step=0.5)
        print((self.home / f"{name}.log").read_text()[-3000:], request)
        return request

    def checks(self, words):
        """The names of the checks of `gt doctor` whose findings have these words."""
        found = installed_gt("doctor", "--json", cwd=self.checkout, env=self.env, expect=None).json
        return [each["name"] for each in found["checks"] if words in each["message"]]

    def noted(self, name):
        return (self.home / name).exists()


def shell(folder, script):
    done = subprocess.run(
        ["sh", "-ec", script], cwd=folder, capture_output=True, text=True, timeout=400
    )
    assert done.returncode == 0, f"{script}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done.stdout
