"""A project with a benchmark, and a worker and a comparator that follow a script."""

import json
import shlex

import yaml

from tests.support.cli import gt
from tests.support.repos import git, make_checkout

GOAL = "Make the parser faster, only in src/parser.py, without changing its output."
FILES = {
    "src/ms": "100\n",
    "src/parser.py": "pass\n",
    "tests/expected.py": "expected = 1\n",
    "bench.sh": 'echo "took $(cat src/ms) ms"\n',
    ".gitignore": "*.log\n",
}
LOOP = {
    "name": "fast",
    "goal": GOAL,
    "modify": ["src/**"],
    "run": "sh bench.sh",
    "evaluate": {"metrics": [{"name": "ms", "pattern": r"took (\S+) ms"}]},
    "judge": {"keep": "ms < previous.ms", "discard": "ms > previous.ms"},
    "constraints": {"preserve": ["tests/**"], "max_iterations": 6},
    "witness": {"commit": "skip", "forest": "skip"},
    "exit": "ms <= 50",
}


def ms(value):
    return f"echo {value} > src/ms"


def says(status, text=""):
    return f"echo {shlex.quote(text)}; echo STATUS: {status}; exit"


def finding(check="content", description="The output changed", file="src/ms"):
    quote = "only in src/parser.py" if check == "framing" else "without changing its output"
    cited = {"turn": 1, "quote": quote, "evidence": [{"changed": file}]}
    return {"check": check, "description": description, **cited}


class Project:
    def __init__(self, tmp, files=FILES):
        self.tmp = tmp
        self.path = make_checkout(tmp / "project", files)
        (tmp / "prompts").mkdir()
        self.comparator()

    def define(self, *, rounds=None, **changes):
        loop = {key: value for key, value in (LOOP | changes).items() if value is not None}
        if rounds:
            loop["constraints"] = loop["constraints"] | {"max_iterations": rounds}
        (self.path / "loop.yaml").write_text(yaml.safe_dump({"loop": loop}))

    def script(self, steps):
        """Shell for each round's number, or for a `role:round` pattern. Other steps do nothing."""
        cases = [
            f"{f'worker:{key}|analyst:{key}' if isinstance(key, int) else key}) {action};;"
            for key, action in steps.items()
        ]
        lines = [
            'step="$GT_LOOP_ROLE:$GT_LOOP_ITERATION"',
            f'echo "$step" >> {self.tmp}/steps; prompt=$(cat)',
            f'printf "%s\\n" "$prompt" > {self.tmp}/prompts/$step',
            *("case $step in", *cases, "esac", "echo STATUS: DONE"),
        ]
        (self.tmp / "worker.sh").write_text("\n".join(lines))

    def comparator(self, *rules):
        """Each rule is text to look for in the question, and what it finds then."""
        cases = [
            f"*{'*'.join(map(shlex.quote, text.split('*')))}*)"
            f" echo {shlex.quote(json.dumps({'findings': [found]}))};;"
            for text, found in rules
        ]
        lines = [
            f'read -r asked; printf "%s\\n" "$asked" >> {self.tmp}/asked',
            *("case $asked in", *cases, "*) echo '{\"findings\": []}';;", "esac"),
        ]
        (self.tmp / "comparator.sh").write_text("\n".join(lines))

    @property
    def flags(self):
        worker, comparator = (f"sh {self.tmp}/{name}.sh" for name in ("worker", "comparator"))
        return ["--agent-command", worker, "--comparator-command", comparator]

    def run(self, steps, *flags, **changes):
        self.define(**changes)
        self.script(steps)
        return self.loop("run", "--yes", *self.flags, *flags)

    def answer(self, text):
        return self.loop("resume", "--answer", text)

    def loop(self, *args):
        """The JSON result, with what was said on the way in `self.said`."""
        ran = gt("loop", *args, "--json", cwd=self.path, expect=None)
        self.said = ran.err
        assert ran.out, ran.err
        self.result = result = ran.json
        if args[0] in ("run", "resume"):
            assert ran.code == (0 if result["result"] == "exit_met" else 1)
        if result["status"] == "finished":
            assert result["iterations"] == sum(self.counts)
        return result

    @property
    def counts(self):
        return tuple(self.result[key] for key in ("kept", "discarded", "refined"))

    @property
    def escalated(self):
        return [(each["level"], each["trigger"]) for each in self.result["escalations"]]

    @property
    def steps(self):
        return self._lines("steps")

    @property
    def asked(self):
        return [json.loads(line) for line in self._lines("asked")]

    def prompt(self, step):
        return (self.tmp / "prompts" / step).read_text()

    def kept(self, path):
        return git(self.path, "show", f"{self.result['branch']}:{path}")

    @property
    def changed(self):
        return git(self.path, "diff", "--name-only", "main", self.result["branch"]).split()

    @property
    def subjects(self):
        span = f"main..{self.result['branch']}"
        return git(self.path, "log", "--reverse", "--format=%s", span).splitlines()

    def _lines(self, name):
        path = self.tmp / name
        return path.read_text().splitlines() if path.exists() else []
