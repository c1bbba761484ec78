"""Takes a town through every command that has `--json`, with something in each list.

Every release runs this too, so it uses only the command line. `show` runs a command whose answer
is held; `gt` and `ask` only set the stage. The daemons run only where they must, so that the
answers are the same each time.
"""

import json
import os
from pathlib import Path

from tests.support.cli import gt
from tests.support.repos import commit, git, make_checkout, make_remote, write
from tests.support.waiting import until

IDLE = "echo Ready.; exec sleep 100000"
_USAGE = {"input_tokens": 1000, "output_tokens": 200, "cache_read_input_tokens": 30}
_REPLY = {"type": "assistant", "message": {"id": "1", "content": "Hello.", "usage": _USAGE}}
_CLAUDE = f"""#!/bin/sh
[ "$1" = --version ] && exit
until [ "$1" = --session-id ]; do shift; done
mkdir -p ~/.claude/projects/p
echo '{json.dumps(_REPLY)}' > ~/.claude/projects/p/$2.jsonl
{IDLE}
"""
TURN = "Raise the timeout to 30, only in api.py."
_FINDING = {"check": "content", "description": "It is 20", "turn": 1, "quote": "timeout to 30"}
_EVIDENCE = [
    {"file": "api.py", "line": 1, "text": "TIMEOUT = 20"},
    {"changed": "api.py"},
    {"changed": "nowhere.py"},
]
_FINDINGS = [
    _FINDING | {"evidence": _EVIDENCE},
    _FINDING | {"evidence": _EVIDENCE[1:2], "quote": "words that nobody said"},
]
_LOOP = """\
loop:
  name: fast
  goal: Make it faster.
  modify: ["src/**"]
  run: echo "took $(cat src/ms) ms"
  evaluate: {metrics: [{name: ms, pattern: 'took (\\S+) ms'}]}
  judge: {keep: ms < previous.ms, discard: ms > previous.ms}
  witness: {commit: required, forest: required}
  exit: ms <= 50
"""
_WORKER = """\
cat > /dev/null
case $GT_LOOP_ITERATION in
  1) echo 80 > src/ms; echo "LESSON: Measure first.";;
  [2-5]) echo 200 > src/ms;;
  *) echo 40 > src/ms;;
esac
echo STATUS: DONE
"""


def ask(*words, **how):
    return gt(*words, "--json", **how).json


def comparator(folder, findings=()):
    """A comparator command that proposes these findings."""
    reply = folder / f"reply-{len(findings)}.json"
    reply.write_text(json.dumps({"findings": findings}))
    return f"cat > /dev/null; cat {reply}"


def make_town(folder):
    os.environ["GT_TOWN_ROOT"] = str(folder / "town")
    gt("install")


def changed_checkout(folder):
    """A checkout that does not do what TURN asks, and a comparator command that says so."""
    app = make_checkout(folder / "app", {"api.py": "TIMEOUT = 10\n"})
    write(app, {"api.py": "TIMEOUT = 20\n"})
    return app, comparator(folder, _FINDINGS)


def loop_project(folder):
    """A checkout, and the flags for a loop in it that pauses and then ends after one answer."""
    project = make_checkout(folder / "project", {"src/ms": "100\n", "loop.yaml": _LOOP})
    write(folder, {"worker.sh": _WORKER})
    worker = f"sh {folder}/worker.sh"
    return project, ["--agent-command", worker, "--comparator-command", comparator(folder)]


def tour(show, folder):
    """Needs the empty town of `make_town`."""
    for part in (_rigs, _polecats, _mail, _queue, _removal, _views, _verdicts, _loops, _ending):
        part(show, folder)
    _mistakes(show, folder)


def demo(show, folder):
    show("demo")


def _polecat(name):
    return next(each for each in ask("polecat", "list", "--all") if each["name"] == name)


def _sandbox(name):
    return Path(_polecat(name)["clone_path"])


def _sling(show, name, agent=IDLE):
    show("sling {} --name {} --agent {} --rig shop --no-boot", f"Be {name}", name, agent)


def _rigs(show, folder):
    show("install")
    show("status")
    files = {"README.md": "A shop.\n", ".gitignore": "*.log\nnode_modules\n"}
    show("rig add shop {}", make_remote(folder / "shop.git", files))
    show("config set refinery.test_command true")
    show("config set verify.comparator_command {}", comparator(folder))
    show("config set polecat.min_free_disk 0")
    show("config set witness.max_nudges 3 --rig shop")
    show("config get witness.max_nudges --rig shop")
    show("config get witness.stall_threshold")
    show("config list --rig shop")
    show("config unset witness.max_nudges --rig shop")
    show("config set polecat.max_running 20")
    show("rig park shop")
    show("rig list")
    show("rig unpark shop")
    show("prime")


def _polecats(show, folder):
    claude = folder / "tools/claude"
    claude.write_text(_CLAUDE)
    claude.chmod(0o755)
    _sling(show, "ash")
    # With the origin out of reach, a polecat starts with a warning.
    (folder / "shop.git").rename(folder / "away.git")
    _sling(show, "birch")
    (folder / "away.git").rename(folder / "shop.git")
    ash, task = _sandbox("ash"), _polecat("ash")["issue"]
    show("sling Later --after {} --agent {} --no-boot", task, IDLE)
    show("swarm create pages Home --agent {} --no-boot", IDLE)
    show("prime", cwd=ash)
    show("hook", cwd=ash)
    until(lambda: "Ready." in ask("peek", "ash")["screen"])
    show("peek ash")
    show("nudge ash Hello")
    show("broadcast Hello")
    _sling(show, "counter", "claude")
    until(lambda: ask("costs")["total"]["total"])
    show("polecat hold ash")
    show("polecat release ash")
    commit(ash, {"ash.txt": "Committed.\n"})
    write(ash, {"README.md": "Stashed.\n"})
    git(ash, "stash")
    write(ash, {"draft.txt": "Unsaved.\n", "run.log": "Ignored.\n", "node_modules/a": "Built.\n"})
    show("polecat git-state ash")
    show("polecat check-recovery ash")
    show("polecat check-recovery birch")
    show("polecat status ash")
    show("polecat status counter")
    show("estop")
    show("status")
    show("thaw")


def _mail(show, folder):
    show("escalate {} -s high", "Which table?", cwd=_sandbox("birch"))
    show("witness patrol shop")
    show("mail send mayor -s Hello -m there")
    show("mail check mayor")
    show("mail check mayor", text=True)
    show("mail check deacon", text=True)
    [hello] = [mail["id"] for mail in ask("mail", "inbox") if mail["subject"] == "Hello"]
    show("mail read {}", hello)
    show("mail reply {} Thanks", hello)
    show("mail inbox mayor --all")
    show("mail mark-read {}", hello)
    show("mail archive {}", hello)
    show("mail delete {}", hello)


def _queue(show, folder):
    def wait_for(task, status):
        until(lambda: ask("mq", "status", task)["status"] == status, 120, step=0.2)

    def finish(name):
        _sling(show, name)
        commit(_sandbox(name), {f"{name}.txt": "Done.\n"})
        show("done", cwd=_sandbox(name))
        return _polecat(name)["issue"]

    def submit(branch):
        seed = folder / "shop.seed"
        git(seed, "checkout", "-qb", branch, "main")
        commit(seed, {f"{branch}.txt": "Changed.\n"})
        git(seed, "push", "-q", "origin", branch)
        show("mq submit {} --rig shop", branch)
        return next(each["id"] for each in ask("mq", "list", "--all") if each["branch"] == branch)

    # A comparator that fails leaves each request marked as unverified.
    gt("config", "set", "verify.comparator_command", "false", "--rig", "shop")
    gt("config", "set", "refinery.verify", "optional")
    gt("config", "set", "refinery.mode", "review")
    landed, held, refused = map(finish, ("cedar", "dogwood", "elm"))
    show("polecat gc --dry-run")
    show("refinery start shop")
    for task in (landed, held, refused):
        wait_for(task, "held")
    show("mq status {}", landed)
    show("wait {}", landed)
    show("mq approve {}", landed)
    wait_for(landed, "merged")
    gt("config", "set", "refinery.test_command", "test ! -e broken.txt")
    broken = submit("broken")
    until(lambda: ask("mq", "status", broken)["failure"], 120, step=0.2)
    show("mq status {}", broken)
    show("refinery status shop")
    show("refinery stop shop")
    show("witness patrol shop")
    show("mq status {}", landed)
    show("wait {}", landed)
    # A merged branch that is still at the origin is one for `polecat gc` to collect.
    request = ask("mq", "status", landed)
    git(folder / "shop.git", "branch", "--force", request["branch"], request["commit"])
    show("polecat gc")
    show("mq retry {}", refused)
    show("mq reject {} -m No", refused)
    submit("fix")
    show("mq list --all")
    show("task show {}", landed)
    show("why {}", landed)


def _removal(show, folder):
    task = _polecat("ash")["issue"]
    show("polecat nuke ash")
    show("polecat nuke ash --force --dry-run")
    show("polecat nuke ash --force")
    salvage = ask("salvage", "list")[0]["id"]
    show("salvage list")
    show("salvage show {}", salvage)
    show("salvage restore {} {}", salvage, folder / "restored")
    show("why ash")
    show("task show {}", task)
    show("task retry {} -m Again --no-boot", task)
    show("task show {}", task)
    show("task cancel {}", task)
    gt("config", "set", "salvage.retention", "1s")
    # The first collection only warns. A dry run then says when the salvage is due.
    until(
        lambda: (
            gt("polecat", "gc")
            and f"{salvage} will be deleted" in gt("mail", "inbox", "--json").out
        )
    )
    until(lambda: ask("polecat", "gc", "--dry-run")["salvage"], step=0.2)
    show("polecat gc")
    gt("config", "unset", "salvage.retention")

    # A wisp stays open while a cleanup fails, as it does with a file where salvage would go.
    show("rig add attic {}", make_remote(folder / "attic.git"))
    write(folder, {"town/.gt/salvage/attic": ""})
    gt("sling", "Be fir", "--name", "fir", "--agent", IDLE, "--rig", "attic", "--no-boot")
    write(_sandbox("fir"), {"draft.txt": "Unsaved.\n"})
    show("polecat nuke fir --force")
    show("witness status attic")
    show("rig status attic")
    show("why fir")
    (folder / "town/.gt/salvage/attic").unlink()
    show("rig remove attic")
    show("rig remove attic --force")

    _sling(show, "gone")
    os.kill(_polecat("gone")["pid"], 9)
    until(lambda: ask("polecat", "stale"))
    show("polecat stale")
    show("witness patrol shop --dry-run")
    show("polecat stale --cleanup")


def _views(show, folder):
    show("sling Last --after {} --agent {} --no-boot", _polecat("birch")["issue"], IDLE)
    show("status")
    show("polecat list")
    show("task list")
    show("swarm list")
    show("swarm status pages")
    show("convoy list")
    show("convoy status pages")
    show("convoy create more Menu --agent {} --no-boot", IDLE)
    show("wait pages --timeout 1ms")
    show("why birch")
    gt("swarm", "create", "dropped", "Map", "--agent", IDLE, "--no-boot")
    gt("task", "cancel", ask("swarm", "status", "dropped")["tasks"][0]["id"])
    show("witness patrol shop")
    show("swarm status dropped")
    show("swarm list")
    show("costs")
    show("feed --limit 0")
    show("doctor")


def _verdicts(show, folder):
    app, finds = changed_checkout(folder)
    for command in ("verify", "witness verify"):
        line = f"{command} --turn {{}} --check true --comparator-command {{}}"
        show(line, TURN, finds, cwd=app)
        show(line, TURN, comparator(folder), cwd=app)
        show(line, TURN, "false", cwd=app)
        show(f"{line} --principle {{}}", TURN, "false", "words that nobody said", cwd=app)
    show("witness verdicts", cwd=app)
    for verdict in ("block", "insufficient_ground_truth"):
        kept = ask("witness", "verdicts", "--verdict", verdict, cwd=app)
        show("witness verdicts {}", max(kept, key=lambda each: len(each["notes"]))["id"], cwd=app)


def _loops(show, folder):
    project, flags = loop_project(folder)
    show("loop init other.yaml --template dev --yes", cwd=project)
    show("loop run loop.yaml --yes {} {} {} {}", *flags, cwd=project)
    show("loop status", cwd=project)
    show("loop status --all", cwd=project)
    show("loop report", cwd=project)
    show("loop resume --answer {}", "Try a table", cwd=project)
    show("loop report", cwd=project)


def _ending(show, folder):
    gt("config", "set", "witness.observe_only", "true")
    gt("config", "set", "refinery.pr_command", "echo https://example.invalid/pull/1")
    gt("config", "set", "refinery.mode", "pr")
    show("up")
    [fix] = [each["id"] for each in ask("mq", "list", "--all") if each["branch"] == "fix"]
    until(lambda: ask("mq", "status", fix)["pull_request"], 120, step=0.2)
    show("mq status {}", fix)
    show("mq list --all")
    for daemon in ("shop/witness", "shop/refinery", "deacon"):
        show("nudge {}", daemon)
    for daemon in ("witness", "refinery", "deacon", "rig"):
        show(f"{daemon} status")
    show("status")
    show("down")
    show("handoff -m {}", "Half done.", cwd=_sandbox("birch"))
    until(lambda: any(event["kind"] == "handoff" for event in ask("feed")))
    show("down --all")


def _mistakes(show, folder):
    for line in (
        "slung",
        "sling",
        "sling Work --rig nowhere",
        "sling Work --unknown-flag",
        "task show gt-nothing",
        "task cancel gt-nothing",
        "task retry gt-nothing",
        "task list --status wrong",
        "swarm status nothing",
        "wait nothing",
        "why nobody",
        "peek nobody",
        "nudge nobody Hello",
        "nudge deacon",
        "polecat status nobody",
        "polecat hold nobody",
        "polecat nuke",
        "mail read 99999",
        "mail send nobody -s Hello -m there",
        "mq status mr-nothing",
        "mq approve mr-nothing",
        "mq submit no-branch",
        "salvage show sv-nothing",
        "rig add shop nowhere",
        "rig status nowhere",
        "config get no.such",
        "config set witness.max_nudges many",
        "feed --since 5",
        "hook",
        "done",
        "handoff",
        "escalate",
        "verify",
        "loop status",
    ):
        show(line)
