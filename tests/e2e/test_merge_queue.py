"""The merge queue through the real daemons, with scripted agents."""

import psutil

from tests.support.cli import gt
from tests.support.repos import git
from tests.support.town import COMMIT
from tests.support.waiting import until

# The task's text is the file to write and its line. Sent back, it mends what it is told of.
WORKER = r"""
sleep 0.6
read -r file text < "$GT_TASK_FILE"
case $(gt hook) in
*"conflicts with main in $file"*)
    git merge origin/main; git show "origin/main:$file" > "$file"; echo "$text" >> "$file";;
*"bad is bad"*) git mv bad mended;;
*) git reset -q --hard "$(git rev-list --max-parents=0 HEAD)"; echo "$text" > "$file";;
esac
git add -A; git commit -qm "Write $file"; gt done; sleep 1000
"""
UNTIL_TOLD = "echo $$ > ~/testing; until [ -e ~/go ]; do sleep 0.1; done"


def subjects(town, address="mayor"):
    return [letter["subject"] for letter in town.mail(address)]


def on_main(town, name):
    return git(town.origin, "show", f"main:{name}", check=False)


def finished_polecat(town):
    slung = town.sling(f"{COMMIT}; touch ~/committed; sleep 1000")
    until((town.home / "committed").exists)
    gt("done", cwd=slung["clone_path"])
    return slung


def next_run(town):
    """The shell of the next test run."""
    note = town.home / "testing"
    process = psutil.Process(int(until(lambda: note.exists() and note.read_text())))
    note.unlink()
    return process


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_swarm_lands_through_rework_and_reports_once(town):
    town.set(refinery__test_command="[ ! -e bad ] || { echo bad is bad; false; }")
    town.set(polecat__max_running=2)
    tasks = ("shared one", "shared two", "bad three")
    swarm = gt("swarm", "create", "all", *tasks, "--agent", town.script(WORKER), "--json").json
    last = swarm["tasks"][2]["id"]
    after = town.sling(f"sleep 0.6; cp mended seen; {COMMIT}; gt done; sleep 99", "--after", last)

    until(lambda: subjects(town) and town.task(after["issue"]).status == "merged", 200, 0.5)

    assert subjects(town) == [f"SWARM_COMPLETE: {swarm['id']}"]
    assert gt("swarm", "status", "all", "--json").json["merged"] == 3
    assert sorted(on_main(town, "shared").split()) == ["one", "two"]
    assert (on_main(town, "seen"), on_main(town, "bad")) == ("three", "")
    statuses = sorted(mr["status"] for mr in gt("mq", "list", "--all", "--json").json)
    assert statuses == ["conflict", "failed", *["merged"] * 4]
    until(lambda: git(town.origin, "branch") == "* main")


def test_a_request_outlives_its_sandbox_and_a_test_run_ends_with_its_reason(town):
    town.set(refinery__test_command=UNTIL_TOLD)
    slung = finished_polecat(town)
    gt("polecat", "nuke", slung["name"])
    git(town.origin, "branch", "-D", slung["branch"])
    git(town.town.repo("shop"), "fetch", "-q", "--prune", "origin")
    git(town.town.repo("shop"), "gc", "-q", "--prune=now")

    gt("refinery", "start")
    run = next_run(town)
    status = gt("refinery", "status", "--json").json
    assert status["queue_length"] == 1 and status["activity"].startswith("testing mr-")
    gt("mq", "reject", slung["issue"])
    until(lambda: has_ended(run))
    gt("mq", "retry", slung["issue"])
    run = next_run(town)
    gt("estop")
    until(lambda: has_ended(run))
    until(lambda: gt("mq", "status", slung["issue"], "--json").json["status"] == "queued")
    gt("thaw")
    run = next_run(town)
    gt("refinery", "stop")
    assert has_ended(run)
    (town.home / "go").touch()
    gt("refinery", "start")

    until(lambda: town.task(slung["issue"]).status == "merged")
    assert on_main(town, f"{slung['name']}.txt") and not town.mail()


def test_a_frozen_refinery_is_nudged_then_replaced(town):
    town.set(refinery__test_command=UNTIL_TOLD)
    slung = finished_polecat(town)
    gt("up")
    run = next_run(town)

    frozen = town.freeze_daemon("shop/refinery")
    town.set(witness__stall_threshold="1s", witness__nudge_timeout="1s")
    until(lambda: town.events("refinery_escalated"))
    town.set(witness__stall_threshold="15m", witness__nudge_timeout="5m")
    next_run(town)
    assert has_ended(run) and not frozen.is_alive()
    (town.home / "go").touch()

    until(lambda: town.task(slung["issue"]).status == "merged")
    steps = town.events("refinery_nudged", "refinery_escalated")
    assert [event.kind for event in steps][:2] == ["refinery_nudged", "refinery_escalated"]
    assert subjects(town, "deacon") == ["UNRESPONSIVE shop/refinery"]
