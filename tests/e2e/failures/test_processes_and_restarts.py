"""What is ended stays ended, what should run comes back, and every retry has an end."""

import signal
import sqlite3
from contextlib import closing, suppress

import psutil

from gastown._core.store.tables.polecats import Polecat
from gastown._core.store.tables.rigs import DaemonRecord
from gastown._core.tmux import client
from tests.e2e.failures.scenes import (
    LADDER,
    PATROL,
    STALL,
    WHEN_TOLD,
    ZOMBIE,
    actions,
    agent,
    at_once,
    go,
    kinds,
    open_alerts,
    pid_in,
    python,
    restored,
    running,
    sling_all,
    start_next,
    supervise,
    wait_ended,
    wait_patrols,
    wait_shown,
    witness_status,
)
from tests.support.cli import gt
from tests.support.isolation import processes_of
from tests.support.repos import commit, git, write
from tests.support.town import IDLE
from tests.support.waiting import until

DAEMONS = ("deacon", "shop/witness", "shop/refinery")
COUNTS_RUNS = f'echo run >> "$HOME/heard-$GT_POLECAT"; {IDLE}'
KEEPS_PROMPT = f'cp {{prompt_file}} "$HOME/heard-$GT_POLECAT"; {IDLE}'


def child(name, command="exec sleep 9999"):
    return f"sh -c 'echo $$ > {{home}}/{name}; {command}'"


def running_daemons(town):
    return [address for address in DAEMONS if town.process(address)]


def lineage(process):
    with suppress(psutil.Error):
        return [process.pid, *(parent.pid for parent in process.parents())]
    return []


def told(town, name):
    """What an agent that `KEEPS_PROMPT` was told as it started."""
    return "\n".join(until(lambda: town.heard(name)))


def fail_once(town, name):
    agent(town, name).signal(signal.SIGKILL)
    wait_ended(town, name)
    assert actions(town, 0, ZOMBIE) == {name: ["nuke"]}


def test_no_child_survives_a_nuke_however_it_hides(town):
    children = {
        "deaf": child("deaf", 'trap "" TERM HUP; while :; do sleep 1; done') + " &",
        "daemon": f"(setsid {child('daemon')} &)",
        "nohup": f"(nohup {child('nohup')} >/dev/null 2>&1 &)",
        "stopped": "setsid " + child("stopped", "kill -STOP $$; sleep 9999") + " &",
        "unmarked": f'(env -i HOME="$HOME" nohup {child("unmarked")} >/dev/null 2>&1 &)',
        "breeding": child("breeding", 'trap "setsid sleep 9999 & exit" TERM; sleep 9999') + " &",
    }
    town.sling("\n".join([*children.values(), IDLE]).format(home=town.home), "--name=ash")
    assert all(pid_in(town.home / name) for name in children)

    gt("polecat", "nuke", "ash")

    assert [found.pid for found in processes_of(town.home)] == [
        client.server_process(town.town).pid
    ]
    assert client.list_panes(town.town) == []


def test_what_a_dead_agent_left_running_is_ended_before_its_restart(town):
    server = f"(setsid {child('server')} &)".format(home=town.home)
    town.sling(f'[ -e "$HOME/go" ] && {IDLE}\n{server}; {WHEN_TOLD}; exit 1', "--name=ash")
    left = pid_in(town.home / "server")
    go(town)
    wait_ended(town, "ash")

    assert actions(town, 0, PATROL) == {"ash": ["restart"]}

    assert not left.is_alive() and agent(town, "ash").is_alive()


def test_a_polecat_can_nuke_itself(town):
    nukes = 'echo mine > work.txt; gt polecat nuke "$GT_POLECAT" --force'
    slung = town.sling(f"{WHEN_TOLD}; {nukes}; {IDLE}", "--name=ash")
    process = agent(town, "ash")
    go(town)

    town.wait_gone("ash")

    assert not process.is_alive() and town.task(slung["issue"]).status == "cancelled"
    assert (restored(town, "ash") / "work.txt").read_text() == "mine\n"


def test_a_runaway_is_ended_at_the_memory_ceiling_with_one_alert_and_its_work_kept(town):
    town.set(polecat__memory_ceiling="40MB")
    hog = python("held = b'x' * (60 << 20)\nprint('full')\ntime.sleep(9999)")
    sandbox, _ = sling_all(town, hog=f"echo mine > work.txt; ({hog}) & wait", modest=IDLE)

    for _ in range(2):
        wait_shown(town, "hog", "full")
        assert actions(town, 0, 0, PATROL) == {"hog": ["end_agent", "restart"], "modest": []}

    assert [alert.subject for alert in town.alerts()] == ["shop/hog went over its memory ceiling"]
    assert (sandbox / "work.txt").exists()


def test_low_disk_space_stops_new_spawns_with_one_alert_until_it_clears(town):
    town.set(polecat__min_free_disk="999999GB")

    assert [town.sling()["status"] for _ in range(2)] == ["queued", "queued"]
    assert start_next(town) is None
    [alert] = open_alerts(town)
    assert "Disk space is low" in alert.subject

    town.set(polecat__min_free_disk="1MB")
    assert start_next(town) and open_alerts(town) == []


def test_a_stalled_task_is_handed_on_with_its_work_and_story_until_max_attempts(town):
    town.set(deacon__max_attempts=2, witness__max_restarts=0)
    slung = gt("sling", "Do it", "--agent", KEEPS_PROMPT, "--name=ash", "--no-boot", "--json").json
    first = town.town.sandbox("shop", "ash")
    head = commit(first, {"a.txt": "committed"})
    write(first, {"b.txt": "not committed"})
    assert actions(town, 0, STALL, PATROL, PATROL, PATROL) == {"ash": LADDER}

    heir = start_next(town)

    second = town.town.sandbox("shop", heir.name)
    assert git(second, "rev-parse", "HEAD") == head
    assert (second / "b.txt").read_text() == "not committed"
    assert "by ash" in told(town, heir.name) and "no progress" in told(town, heir.name)
    assert town.mail() == []

    fail_once(town, heir.name)
    assert start_next(town) is start_next(town) is None
    task = town.task(slung["issue"])
    assert (task.status, task.attempts) == ("failed", 2)
    [alert] = town.alerts()
    assert alert.command == f"gt task retry {task.id}"


def test_task_retry_starts_a_failed_task_from_its_salvage_or_afresh(town):
    town.set(deacon__max_attempts=1, witness__max_restarts=0)
    slung = town.sling(f"echo mine > work.txt; {IDLE}", "--name=ash")
    until((town.town.sandbox("shop", "ash") / "work.txt").exists)
    retry = ("task", "retry", slung["issue"], "--no-boot", "--json", "--agent", KEEPS_PROMPT)
    assert "is working on it" in gt(*retry, expect=1).err
    fail_once(town, "ash")
    assert start_next(town) is None

    again = gt(*retry, "-m", "Try the other parser").json["name"]

    assert (town.town.sandbox("shop", again) / "work.txt").exists()
    assert "Try the other parser" in told(town, again)
    assert town.task(slung["issue"]).attempts == 1 and open_alerts(town) == []

    gt("task", "cancel", slung["issue"])
    fresh = gt(*retry, "--fresh").json["name"]
    assert not (town.town.sandbox("shop", fresh) / "work.txt").exists()
    assert (restored(town, again) / "work.txt").exists()


def test_nuke_with_retry_hands_the_task_on_past_its_budget_and_without_it_cancels(town):
    town.set(deacon__max_attempts=1)
    [sandbox] = sling_all(town, ash=IDLE)
    write(sandbox, {"work.txt": "mine"})

    gt("polecat", "nuke", "ash", "--force", "--retry")
    heir = start_next(town)

    assert (town.town.sandbox("shop", heir.name) / "work.txt").read_text() == "mine"
    gt("polecat", "nuke", heir.name, "--force")
    assert start_next(town) is None and town.task(heir.task_id).status == "cancelled"


def test_a_task_that_kills_every_agent_keeps_its_budgets_across_daemon_restarts(town):
    town.set(witness__zombie_threshold="1s", witness__max_restarts=1, deacon__max_attempts=2)
    slung = town.sling(f'echo run >> "$HOME/heard-all"; {WHEN_TOLD}; rm "$HOME/go"; exit 1')
    supervise(town)

    for run, victim in enumerate([None, "shop/witness", "deacon", None], 1):
        until(lambda run=run: len(town.heard("all")) == run, 120)
        until(lambda run=run: len(town.mail("shop/witness")) == (run + 1) // 2, step=0.2)
        if victim:
            town.kill_daemon(victim)
        go(town)
    until(lambda: town.task(slung["issue"]).status == "failed", 120, step=0.2)

    assert len(town.events("spawned")) == len(town.events("restart")) == 2
    assert len(town.heard("all")) == 4
    assert len(town.mail()) == 1
    restarts = [event.reason.split()[1] for event in town.events("daemon_restarted")]
    assert restarts == ["Witness", "Deacon"]


def test_a_predecessors_old_heartbeat_causes_one_start_only(town):
    town.set(witness__patrol_interval="1s", deacon__patrol_interval="500ms")
    gt("refinery", "stop")
    with closing(sqlite3.connect(town.town.database)) as db, db:
        db.execute(
            "INSERT INTO daemon (address, wish, pid, patrols, last_patrol_at, restarts,"
            " quick_restarts) VALUES ('shop/witness', 'up', 1, 60, strftime('%s') - 18000, 0, 0)"
        )

    gt("deacon", "start")

    until(lambda: (now := witness_status())["running"] and now["patrols"], step=0.2)
    wait_patrols(3)
    assert [event.rig for event in town.events("daemon_started")] == [None, "shop"]
    assert len(town.events("daemon_restarted")) == 1


def test_the_deacon_backs_off_from_a_witness_that_keeps_crashing_and_says_so_once(town):
    supervise(town)

    times = []
    for _ in range(5):
        crashed = town.kill_daemon("shop/witness")
        until(lambda crashed=crashed: town.process("shop/witness") not in (None, crashed))
        times.append(
            town.rows(DaemonRecord, DaemonRecord.address == "shop/witness")[0].restarted_at
        )

    assert len(town.events("daemon_restarted")) == 5 and times[4] - times[3] >= 2
    assert [alert.subject for alert in town.alerts()] == ["shop/witness keeps crashing"]
    assert "shop/witness keeps crashing" in gt("doctor").out


def test_down_in_mid_patrol_stays_down(town):
    town.set(witness__patrol_interval="200ms", deacon__patrol_interval="200ms")
    sling_all(town, ash=IDLE)
    supervise(town)
    town.kill_daemon("shop/witness")  # So that the Deacon is starting one just now.

    gt("down")

    tmux = client.server_process(town.town).pid
    until(lambda: all(tmux in lineage(found) for found in processes_of(town.home)), step=0.2)
    gt("mail", "send", "shop/witness", "-s", "Wake up")
    inside = {"GT_SPAWN_ID": town.polecat("ash").id}
    gt("sling", "A polecat does not overrule the person", "--agent", IDLE, env=inside)
    assert running_daemons(town) == []
    assert {row.wish for row in town.rows(DaemonRecord)} == {"down"}


def test_a_parked_rig_stays_down_though_a_stopped_witness_is_revived(town):
    sling_all(town, ash=IDLE)
    supervise(town)
    gt("witness", "stop")
    gt("nudge", "deacon")
    until(lambda: town.process("shop/witness"))

    gt("rig", "park", "shop")

    gt("up")
    for _ in range(2):
        gt("nudge", "deacon")
    assert running_daemons(town) == ["deacon"]
    assert "parked" in gt("sling", "More", "--agent", IDLE, expect=1).err
    assert agent(town, "ash").is_alive()


def test_down_all_from_inside_a_polecat_ends_everything_and_up_resumes_it_for_free(town):
    once = f'[ -e "$HOME/go" ] || {{ {WHEN_TOLD}; gt down --all; sleep 9999; }}'
    sandbox, _ = sling_all(town, ash=f"{once}\n{COUNTS_RUNS}", birch=COUNTS_RUNS)
    write(sandbox, {"work.txt": "mine"})
    go(town)
    until(lambda: not processes_of(town.home), 120, step=0.3)

    gt("up")

    until(lambda: town.heard("ash") == ["run"] and town.heard("birch") == ["run"] * 2)
    assert (sandbox / "work.txt").read_text() == "mine"
    assert town.events("dead", "restart") == [] and town.alerts() == []
    gt("down", "--all")
    until(lambda: not processes_of(town.home), step=0.2)


def test_when_tmux_dies_there_is_one_alert_and_agents_resume_a_few_at_a_time(town):
    town.set(witness__max_restarts=0)
    names = ["a", "b", "c", "d", "e"]
    deaf_to_hangup = f"trap '' HUP; {COUNTS_RUNS}"
    sandboxes = sling_all(town, a=deaf_to_hangup, **dict.fromkeys(names[1:], COUNTS_RUNS))
    for sandbox in sandboxes:
        write(sandbox, {"work.txt": sandbox.name})
    before = [agent(town, name) for name in names]
    gt("witness", "start")

    client.server_process(town.town).signal(signal.SIGKILL)

    until(lambda: all(town.heard(name) == ["run"] * 2 for name in names), 120)
    assert not any(process.is_alive() for process in before)
    assert [(sandbox / "work.txt").read_text() for sandbox in sandboxes] == names
    times = [event.at for event in town.events("resume")]
    assert len(times) == 5 and times[3] - times[0] > 1
    assert town.events("restart", "removing") == []
    until(lambda: not open_alerts(town), step=0.2)
    assert len(town.mail()) == 1


def test_the_end_of_tmux_is_one_alert_for_all_rigs_and_leaves_a_held_polecat_down(town):
    gt("rig", "add", "mill", town.origin)
    for rig, name in [("shop", "ash"), ("shop", "held"), ("mill", "birch")]:
        town.sling(IDLE, "--rig", rig, "--name", name)
    gt("polecat", "hold", "held")
    server = client.server_process(town.town)
    town.tmux("kill-server")
    until(lambda: not server.is_alive())

    def resumed():
        for rig in ("shop", "mill"):
            town.patrol(rig=rig)
        return len(town.events("resume")) == 2

    until(resumed, step=0.5)

    assert [town.polecat(name).launches for name in ("ash", "birch", "held")] == [2, 2, 1]
    assert len([alert for alert in town.alerts() if "tmux" in alert.subject]) == 1


def test_after_a_reboot_the_next_sling_brings_everything_back(town):
    sling_all(town, ash=COUNTS_RUNS)
    town.patrol()
    for process in (client.server_process(town.town), agent(town, "ash")):
        process.signal(signal.SIGKILL)
        until(lambda process=process: not process.is_alive())
    with closing(sqlite3.connect(town.town.database)) as db, db:
        db.execute("UPDATE watch SET boot = 'an earlier one', seen_at = seen_at - 1e6")

    town.sling(boot=True)

    until(lambda: town.heard("ash") == ["run"] * 2)
    assert running_daemons(town) == list(DAEMONS)
    assert kinds(town, "ash", "dead", "restart", "resume") == ["resume"]
    assert town.task(town.polecat("ash").task_id).attempts == 1 and len(town.alerts()) == 1


def test_twelve_slings_at_once_make_twelve_names_and_sandboxes(town):
    town.set(polecat__max_running=12)

    runs = at_once(*[("sling", "Do it", "--agent", IDLE, "--no-boot", "--json")] * 12)

    [note] = filter(None, (run.err for run in runs))
    assert note.startswith("Note: shop has no comparator") and note.count("\n") == 1
    for field in ("name", "branch", "clone_path"):
        assert len({run.json[field] for run in runs}) == 12
    for slung in (run.json for run in runs):
        assert git(slung["clone_path"], "status", "-sb") == f"## {slung['branch']}"
    assert len({polecat.slot for polecat in town.rows(Polecat)}) == 12


def test_with_a_cap_of_three_seven_of_ten_tasks_wait_their_turn(town):
    town.set(polecat__max_running=3)

    runs = at_once(*[("sling", "Do it", "--agent", IDLE, "--no-boot", "--json")] * 10)

    assert sorted(run.json["status"] for run in runs) == ["queued"] * 7 + ["running"] * 3
    assert start_next(town) is None
    oldest, *_ = gt("task", "list", "--status", "queued", "--json").json
    gt("polecat", "nuke", next(iter(town.polecats())))
    assert start_next(town).task_id == oldest["id"] and start_next(town) is None


def test_a_name_stays_taken_until_its_cleanup_ends(town):
    town.set(polecat__teardown_command=f'echo $$ > "$HOME/teardown"; {WHEN_TOLD}')
    town.sling(IDLE, "--name=ash")
    again = ("sling", "Next", "--agent", IDLE, "--name=ash", "--no-boot")

    with running(("polecat", "nuke", "ash")) as (_, results):
        pid_in(town.home / "teardown")
        assert "is taken" in gt(*again, expect=1).err
        assert actions(town, 0, ZOMBIE) == {"ash": []}
        go(town)
        assert [run.code for run in results()] == [0]

    gt(*again)


def test_an_agent_that_cannot_start_fails_the_sling_with_its_own_output(town, monkeypatch):
    monkeypatch.setattr(
        "polecat._lifecycle.spawn._START_GRACE", 30
    )  # However slowly a shell starts.
    for command, output in [
        ("no-such-agent --fast", "no-such-agent"),
        ("echo Please log in first >&2; exit 3", "Please log in first"),
        ("echo Nothing to do", "Nothing to do"),
    ]:
        failed = gt("sling", "Do it", "--agent", command, expect=1)
        assert output in failed.err.replace(f"`{command}`", "")

    assert town.polecats() == {} and running_daemons(town) == []
    assert list((town.town.rig_dir("shop") / "polecats").iterdir()) == []
    assert start_next(town) is None
