"""An agent that has stopped is found, however alive it looks."""

import signal

from sqlmodel import delete

from gastown._core.store.session import writing
from gastown._core.store.tables.ledger import Mail
from tests.e2e.failures.scenes import (
    CEILING,
    LADDER,
    NUDGE,
    PATROL,
    STALL,
    WHEN_TOLD,
    ZOMBIE,
    actions,
    agent,
    first_patrol,
    go,
    pid_in,
    python,
    restored,
    running,
    screen,
    sling_all,
    supervise,
    wait_busy_second,
    wait_ended,
    wait_redrawn,
    wait_shown,
    witness_status,
)
from tests.support.cli import gt
from tests.support.repos import commit
from tests.support.town import IDLE, LISTENER
from tests.support.waiting import until

SPINNERS = {
    "bar": r"'\r' + '|/-\\'[n % 4] + ' Thinking'",
    "glued": r"'\rThinking' + '|/-\\'[n % 4]",
    "braille": r"f'\r{chr(0x280b + n % 9)} Working ({n}s, {n * 37} tokens, esc to interrupt)'",
    "clock": r"f'\rWorking, elapsed 00:{n // 60:02}:{n % 60:02}'",
    "dots": r"'\r\x1b[KWaiting' + '.' * (n % 4)",
    "moon": r"f'\r{chr(0x1f311 + n % 8)} Working'",
    "bounce": r"'\r[' + ('=' * 3).rjust(3 + n % 7).ljust(10) + '] Working'",
    "redraw": r"f'\x1b[2J\x1b[HTask: parser\n\nWorking {n}\n> '",
    "scroll": r"f'Still waiting ({n}s)\n'",
}


def spinning(frame):
    return python(
        "for n in range(99999):\n"
        f"    print({frame}, end='')\n"
        "    if select.select([0], [], [], 0.25)[0]: hear(input())"
    )


def test_an_agent_that_exits_1_is_dead_with_its_status_and_last_lines(town):
    # On a busy machine, tmux can drop what a program prints in the instant before it exits.
    sling_all(town, exits=f"echo no such model; {WHEN_TOLD}; exit 1", killed=f"echo hi; {IDLE}")
    wait_shown(town, "exits", "no such model")
    wait_shown(town, "killed", "hi")
    go(town)
    agent(town, "killed").signal(signal.SIGKILL)
    wait_ended(town, "exits")
    wait_ended(town, "killed")

    until(lambda: not any("it exited" in found["reason"] for found in town.polecats().values()))
    exits, killed = town.polecats().values()

    assert (exits["state"], killed["state"]) == ("dead", "dead")
    assert "status 1" in exits["reason"] and "no such model" in exits["reason"]
    assert "signal 9" in killed["reason"]


def test_an_agent_that_only_echoes_gets_two_nudges_then_is_escalated(town):
    echoes = {
        "terminal": LISTENER,
        "cat": "exec cat",
        "quotes": 'while read -r line; do echo "You said: $line"; done',
        "prompt": python("while True: print('got', repr(input('agent> ')))"),
        "shell": "exec sh -i",
    }
    sling_all(town, **echoes)
    wait_shown(town, "prompt", "agent>")

    done = actions(town, 0, STALL, PATROL)
    until(lambda: len(town.heard("terminal")) == 2)
    assert done == dict.fromkeys(echoes, LADDER[:2])
    assert actions(town, PATROL) == dict.fromkeys(echoes, LADDER[2:3])

    assert town.heard("terminal") == [NUDGE, NUDGE]
    reported = {mail["subject"] for mail in town.mail("deacon")}
    assert reported == {f"UNRESPONSIVE shop/{name}" for name in echoes}


def test_an_agent_that_only_says_it_is_fine_comes_to_an_end(town):
    town.sling('n=0; while read -r _; do n=$((n+1)); echo "All is well ($n)"; done', "--name=ash")

    done = actions(town, 0, *[STALL] * 16)

    assert done["ash"][-2:] == LADDER[2:]


def test_spinners_and_timers_get_two_nudges_then_are_escalated(town):
    sling_all(town, **{name: spinning(frame) for name, frame in SPINNERS.items()})
    wait_redrawn(town, *SPINNERS)

    waits = 0, STALL, PATROL, PATROL
    done = actions(town, *waits, between=lambda: wait_redrawn(town, *SPINNERS))

    assert done == dict.fromkeys(SPINNERS, LADDER[:3])
    until(lambda: all(town.heard(name) == [NUDGE, NUDGE] for name in SPINNERS))


def test_printing_or_burning_cpu_for_ever_is_a_stall_after_the_ceiling(town):
    sling_all(
        town,
        prints='n=0; while :; do n=$((n+1)); echo "attempt $n"; sleep 0.1; done',
        burns="while :; do :; done",
    )
    first_patrol(town)

    wait_redrawn(town, "prints")
    wait_busy_second(town, "burns")
    before = town.patrol(after=CEILING - PATROL)
    wait_redrawn(town, "prints")
    after = town.patrol(after=PATROL)

    assert [verdict.state for verdict in before.values()] == ["working", "working"]
    assert [verdict.state for verdict in after.values()] == ["stalled", "stalled"]
    assert all("busy_ceiling" in verdict.reason for verdict in after.values())


def test_a_dialog_soon_after_the_start_is_reported_with_no_patrol_due(town):
    gt("witness", "start")
    town.sling("sleep 3; printf 'Trust this folder? [y/N] '; read -r _", "--name=ash")

    [alert] = until(town.alerts, step=0.2)

    assert "Trust this folder?" in alert.text
    assert town.polecats()["ash"]["state"] == "waiting"
    assert "Trust this folder?" in town.polecats()["ash"]["reason"]


def test_a_hung_tool_that_lets_no_nudge_in_is_escalated_all_the_same(town):
    hangs = "tty.setraw(0)\nprint('Running the tests')\nos.system('sleep 9999')"
    town.sling(python(hangs), "--name=ash")
    wait_shown(town, "ash", "Running")
    town.tmux("send-keys", "-t", "=shop/ash:", "x")  # Unread input keeps every nudge out.

    assert actions(town, 0, CEILING, PATROL, PATROL, PATROL) == {"ash": LADDER}

    assert town.events("nudge_delivered", "nudge_queued", "nudge_unconfirmed") == []
    assert town.polecat("ash").phase == "removed"


def test_a_frozen_witness_is_replaced_and_its_polecats_are_untouched(town):
    town.set(witness__patrol_interval="1s")
    town.sling(LISTENER, "--name=ash")
    before = agent(town, "ash")
    supervise(town)

    frozen = town.freeze_daemon("shop/witness")

    until(lambda: not frozen.is_alive(), 120)
    until(lambda: (now := witness_status())["running"] and now["patrols"], step=0.2)
    [restart] = town.events("daemon_restarted")
    assert "finished no patrol" in restart.reason
    assert before.is_alive() and screen(town, "ash").strip() == ""


def test_a_spawner_that_dies_before_polecat_started_is_cleaned_up_after(town):
    town.set(polecat__setup_command='echo $$ > "$HOME/set-up"; exec sleep 9999')
    with running(("sling", "Do it", "--agent", IDLE, "--name=ash", "--no-boot")):
        set_up = pid_in(town.home / "set-up")

    assert actions(town, 0) == {"ash": ["roll_back"]}

    assert not set_up.is_alive()
    assert not town.town.sandbox("shop", "ash").exists()
    [task] = gt("task", "list", "--json").json
    assert (task["status"], task["attempts"]) == ("queued", 0)


def test_polecats_are_cleaned_up_though_all_their_mail_was_lost(town):
    town.set(witness__max_restarts=0)
    _, sandbox = sling_all(town, crashed=f"echo idea > notes; {WHEN_TOLD}; exit 1", finished=IDLE)
    commit(sandbox, {"new.txt": "new"})
    gt("done", cwd=sandbox)
    go(town)
    wait_ended(town, "crashed")
    with writing(town.town) as db:
        db.exec(delete(Mail))

    assert actions(town, 0, ZOMBIE) == {"crashed": ["nuke"], "finished": ["nuke"]}

    assert town.polecats() == {}
    assert (restored(town, "crashed") / "notes").read_text() == "idea\n"
    assert [request["worker"] for request in gt("mq", "list", "--json").json] == ["finished"]
