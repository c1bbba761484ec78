"""`gt why`, `gt feed` and `gt wait`."""

import json
import signal
import subprocess
import threading

from rich.cells import cell_len

from gastown._core.ledger.events import record
from gastown._core.store.session import writing
from gastown._core.store.tables.ledger import Event
from gastown._core.store.tables.polecats import Task, TaskStatus
from gastown._core.store.tables.queue import Swarm
from polecat._state.tasks import set_status, try_again
from tests.deacon.overview.scenes import NASTY, add_task, ended_task, held_request
from tests.support.cli import INSTALLED, gt
from tests.support.waiting import until


def test_why_tells_the_story_after_the_nuke(town):
    town.set(witness__max_nudges=1)
    slung = town.sling("echo draft > notes; echo 'Last words [b]'; exec sleep 1000")
    name = slung["name"]
    until(lambda: "Last words" in gt("peek", name).out)
    town.patrol()
    assert "Next: nudge in" in gt("why", name).out
    until(lambda: town.patrol(after=1000) and town.polecat(name).phase == "removed")

    told = gt("why", name.upper()).out
    salvage = town.polecat(name).salvage_id
    steps = ["slung", "stall_threshold (15m)", "1 of 1", "escalate", "nuked", "Last words [b]"]
    places = [" ".join(told.split()).index(step) for step in steps]
    assert places == sorted(places) and f"gt salvage restore {salvage} DIR" in told
    assert "unsaved work salvaged" in gt("feed", "--since", "1h").out.partition("Recovered (1)")[2]

    gt("task", "cancel", slung["issue"])
    gt("sling", slung["issue"], "--name", "heir", "--no-boot")

    def polecats_in(subject):
        return {event["polecat"] for event in gt("why", subject, "--json").json["events"]} - {None}

    assert (polecats_in(name), polecats_in("shop/heir")) == ({name}, {"heir"})
    assert polecats_in(slung["issue"]) == {name, "heir"}
    assert "Did you mean 'heir'?" in gt("why", "hier", expect=1).err


def test_why_adds_no_full_stop_to_a_question(town):
    name = town.sling("gt escalate 'Keep the old flag?'; exec sleep 1000")["name"]
    until(lambda: town.patrol() and "waiting" in gt("why", name, "--json").json["now"])
    now = gt("why", name, "--json").json["now"]
    assert "Keep the old flag?" in now and "?." not in now


def test_feed_counts_a_new_attempt_as_a_recovery_whatever_the_reasons_say(town):
    recovered, retried = (ended_task(town, text, TaskStatus.CANCELLED) for text in "AB")
    with writing(town.town) as db:
        try_again(db, db.need(Task, recovered), "its agent ended", max_attempts=3)
        set_status(db, db.need(Task, retried), TaskStatus.QUEUED, "attempt 1 ended: by hand")

    summary = gt("feed", "--since", "1h").out.partition("Recovered ")[2]
    assert summary.splitlines()[:3] == ["(1)", f"  {recovered}  handed to a new polecat", ""]


def test_feed_filters_and_sums_up(town):
    old, landed = (ended_task(town, text, TaskStatus.MERGED) for text in ("Old", "New \x1b[1m"))
    failed = ended_task(town, "Hard", TaskStatus.FAILED)
    with writing(town.town) as db:
        db.need(Event, town.events("task_merged")[0].id).at -= 9 * 3600
        db.need(Task, old).updated_at -= 9 * 3600

    summary = gt("feed", "--since", "8h").out
    assert summary.splitlines()[:-2] == [
        *("In the last 8h: 1 merged, 1 failed", "", "Needs you (1)"),
        *(f"  {failed}  failed    Hard", "    so it went", f"    gt task retry {failed}", ""),
        *("Tasks (1)", f"  {landed}  merged    New \\x1b[1m"),
    ]
    for flags in (["--all"], ["--kind", "task"], ["-n", "5"]):
        assert "task merged" in gt("feed", "--since", "8h", *flags).out.partition("Tasks (1)")[2]
    assert failed not in gt("feed", "--since", "8h", "--task", landed).out

    def tasks(*flags):
        return [event["issue"] for event in gt("feed", "--json", *flags).json]

    assert tasks("--kind", "task", "--since", "8h") == [landed, failed]
    assert tasks("--kind", "task") == [old, landed, failed]
    assert tasks("--kind", "task merged", "-n", "1") == tasks("shop", "--task", landed) == [landed]
    assert "ambiguous" in gt("feed", "--since", "8", expect=1).err


def test_feed_has_a_task_whose_events_were_lost_with_the_database(town):
    landed = ended_task(town, "New", TaskStatus.MERGED)
    with writing(town.town) as db:
        db.delete(db.need(Event, town.events("task_merged")[0].id))

    assert f"{landed}  merged" in gt("feed", "--since", "8h").out


def test_the_morning_has_the_agents_words_and_fits_80_columns(town):
    ended_task(town, NASTY, TaskStatus.MERGED, summary=f"Done.\nNeeds you (9)\n{NASTY}")
    answer = "\n".join(f"Cause {number}" for number in range(20))
    asked = ended_task(
        town, "# Why is it slow?\nChange nothing.", TaskStatus.ANSWERED, summary=answer
    )
    held = held_request(town).task_id
    with writing(town.town) as db:
        for _ in range(3):
            record(db, "schedule_skipped", "deps did not run", rig="shop")

    shown = gt("feed", "--since", "1h").out
    lines = shown.splitlines()
    assert lines[0] == "In the last 1h: 1 merged, 1 answered, 1 held"
    assert f"  {held}  held      Round prices" in lines and shown.count("deps did not run") == 1
    assert "\n    The agent: Done. Needs you (9) [bold red]" in shown and "\x1b" not in shown
    start = lines.index(f"  {asked}  answered  Why is it slow?")
    assert lines[start + 1 : start + 3] == ["    The agent's answer:", "      | Cause 0"]
    assert lines[start + 8] == f"      | … and 14 more lines: `gt task show {asked}`"
    assert max(map(cell_len, lines)) <= 80


def test_following_ends_quietly_on_ctrl_c_and_when_the_reader_leaves(town):
    argv = [INSTALLED, "feed", "-f", "--json", "-n", "1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A test run that was started in the background would pass on an ignored SIGINT.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(argv, **pipes) as first, subprocess.Popen(argv, **pipes) as second:
        signal.signal(signal.SIGINT, before)
        assert first.stdout.readline() == second.stdout.readline()
        second.stdout.close()
        assert (second.wait(60), second.stderr.read()) == (0, b"")
        task = ended_task(town, "New", TaskStatus.MERGED)
        assert json.loads(first.stdout.readline())["issue"] == task
        first.send_signal(signal.SIGINT)
        assert (first.wait(60), first.stderr.read()) == (0, b"")


def test_wait_returns_when_the_work_ends_and_says_how(town):
    with writing(town.town) as db:
        db.add(Swarm(id="sw-1", rig="shop", name="release"))
        task = add_task(db, "Slow", status=TaskStatus.SUBMITTED, swarm_id="sw-1").id
    gave_up = gt("wait", "release", "--timeout", "1ms", "--json", expect=1)
    assert gave_up.json["timed_out"] and "gave up" in gave_up.err

    def merge():
        with writing(town.town) as db:
            set_status(db, db.need(Task, task), TaskStatus.MERGED, "landed")

    later = threading.Timer(0.5, merge)
    later.start()
    assert gt("wait", task, "release", "--json").json["merged"]
    later.join()

    ended_task(town, "Hard", TaskStatus.FAILED, swarm_id="sw-1")
    assert "failed" in gt("wait", "release", expect=1).out
    assert "held" in gt("wait", held_request(town).task_id, expect=1).out
    assert "no task or swarm" in gt("wait", "nothing", expect=1).err
