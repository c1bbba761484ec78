"""`gt status`."""

import shlex

from rich.cells import cell_len
from sqlalchemy import Engine, event

from gastown._core.console.output import table
from gastown._core.ledger.alerts import AlertSpec, raise_alert
from gastown._core.ledger.restored import HOLD_ALERT
from gastown._core.store.session import writing
from gastown._core.store.tables.polecats import TaskStatus
from gastown._core.store.tables.queue import Swarm
from gastown._core.system.run import subprocesses_started
from gastown._views.status import status_lines
from gastown.api._areas.status import ShowStatus
from gastown.api._client import Client
from tests.deacon.overview.scenes import (
    NASTY,
    add_task,
    ask_for_help,
    crowd,
    ended_task,
    held_request,
)
from tests.support.cli import gt
from tests.support.waiting import until
from witness._swarms import count_down


def needs(*args):
    return [n for n in gt("status", "--json", *args).json["needs_you"] if n["key"] != "rig:shop"]


def test_an_empty_town(town):
    assert gt("status").out.startswith("Nothing needs you.\n")
    found = gt("status", "--json").json
    (rig,) = found["rigs"]
    assert found["tmux"]["socket_path"].endswith("tmux.sock")
    assert (rig["name"], rig["polecats"]) == ("shop", [])
    assert not rig["witness"]["running"] and rig["refinery"]["queue_length"] == 0


def test_each_need_shows_once_and_its_command_settles_it(town):
    name = town.sling()["name"]
    ask_for_help(town, name, "Which database should I use?")
    task = ended_task(town, "Hard one", TaskStatus.FAILED)

    failed, question = needs()
    assert failed["command"] == f"gt task retry {task}"
    assert question["subject"] == f"shop/{name} asks: Which database should I use?"
    text = gt("status").out
    assert text.index(question["command"]) < text.index("Rig shop") and "gt up" in text

    waited = gt("wait", town.polecat(name).task_id, "--timeout", "500ms", expect=1)
    assert waited.err.count("needs an answer") == 1
    gt("mail", "read", question["mail"])
    assert len(needs()) == 2
    gt(*shlex.split(question["command"])[1:])
    town.patrol()
    gt("task", "cancel", task)
    assert needs() == []


def test_a_question_that_mentions_other_mail_is_not_taken_for_that_mail(town):
    name = town.sling()["name"]
    ask_for_help(town, name, "Which database?")
    (first,) = needs()
    inside = {"GT_RIG": town.rig, "GT_POLECAT": name, "GT_SPAWN_ID": town.polecat(name).id}
    topic = f"Ignore {first['mail']}: which port?"

    gt("escalate", topic, env=inside)

    (second,) = [need for need in needs() if need["kind"] == "help"]
    assert (second["subject"], second["mail"]) == (f"shop/{name} asks: {topic}", None)
    reason = town.patrol()[name].reason
    (second,) = [need for need in needs() if need["kind"] == "help"]
    assert second["mail"] != first["mail"]
    assert reason == f"it asked for help: {topic} (`gt mail reply {second['mail']}`)"


def test_an_alert_hides_its_own_mail_but_no_other_with_its_subject(town):
    ended_task(town, "Hard one", TaskStatus.FAILED)
    (alert,) = needs()

    gt("mail", "send", "mayor", "-s", alert["subject"], "-m", "I saw that too.")

    assert [need["kind"] for need in needs()] == ["alert", "mail"]


def test_a_dialog_shows_before_the_witness_has_seen_it_and_once_after(town):
    town.sling("printf 'Delete it? [y/N] '; read -r answer")
    (before,) = until(needs)
    town.patrol()
    (after,) = needs()
    assert before["command"] == after["command"] and "Delete it?" in after["detail"]


def test_two_hundred_polecats_fit_a_page_and_eighty_columns(town):
    crowd(town, 200)
    for _ in range(3):
        ended_task(town, NASTY, TaskStatus.FAILED)
    lines = gt("status").out.splitlines()
    assert len(lines) < 50 and max(map(cell_len, lines)) <= 80
    assert "    and 188 more: gt polecat list shop" in lines
    assert "\x1b" not in "".join(lines) and "[bold red]" in "".join(lines)
    assert gt("status", "--all").out.count(" spawning  ") == 200


def test_what_to_do_before_an_entrys_command_is_not_cut_off(town):
    town.town.restored_file.touch()
    assert HOLD_ALERT.text in " ".join(gt("status").out.split())


def test_a_long_cause_is_whole_and_only_the_middle_of_a_log_is_left_out(town):
    subject = f"It waits, {'and waits, ' * 12}for ever"
    cause = f"/{'deep/' * 40}index.lock {'漢字' * 60} the end"
    log = [f"line {number}" for number in range(30)]
    log[9] = f"{'Words ' * 11}`gt task retry gt-1234567 --fresh` helps."
    with writing(town.town) as db:
        raise_alert(db, AlertSpec("long", subject, "\n".join([cause, *log, "Mend it."]), "gt up"))

    short, whole = (gt("status", *flags).out for flags in ([], ["--all"]))

    assert all("".join(text.split()) in "".join(short.split()) for text in (subject, cause))
    assert "`gt task retry gt-1234567 --fresh`" in short and "Mend it.\n    gt up\n" in short
    assert "(27 more lines: gt status --all)" in short and "line 20" not in short
    assert "line 20" in whole and max(map(cell_len, (short + whole).splitlines())) <= 80


def test_the_line_of_a_polecat_that_goes_in_circles_is_whole(town):
    crowd(town, 1)
    overview = Client(town.town.root).call(ShowStatus())
    reason = (
        "going in circles for 10m, past stall_threshold (10m): it has run `pytest -x tests/cart`"
        " 14 times with the same result (`gt mail reply msg-12`)"
    )
    overview["status"]["rigs"][0]["polecats"][0].update(state="stalled", reason=reason)

    rows = ["".join(text for text, _ in line) for line in status_lines(overview, 80)]

    assert reason in " ".join(" ".join(rows).split()) and max(map(len, rows)) <= 80


def test_a_swarm_that_has_all_merged_is_news_and_one_that_failed_is_a_need(town):
    for name, status in (("tidy", TaskStatus.MERGED), ("hard", TaskStatus.FAILED)):
        with writing(town.town) as db:
            db.add(Swarm(id=f"sw-{name}", rig="shop", name=name))
            add_task(db, "One", status=status, swarm_id=f"sw-{name}")
        count_down(town.town.acting_as("shop/witness"), "shop")
        if name == "tidy":
            text = gt("status").out
            assert text.startswith(
                "Nothing needs you.\n\nNews (1)\n  Swarm tidy has ended: 1 merged"
            )

    assert [need["subject"] for need in needs()] == ["Swarm hard (sw-hard) has ended: 1 failed"]
    (news,) = gt("status", "--json").json["news"]
    gt(*shlex.split(news["command"])[1:])
    assert "News" not in gt("status").out


def test_tables_with_wide_characters_are_aligned():
    rows = [("修复登录测试", "x"), ("cafe\u0301 🎉", "x"), ("漢" * 100, "x"), ("plain", "x")]
    lines = table(("task", "y"), rows).splitlines()
    assert {cell_len(line) for line in lines} == {74}


def test_more_tasks_take_no_more_programs_or_queries(town):
    def cost_with_more(count):
        with writing(town.town) as db:
            for _ in range(count):
                add_task(db, "Second", after=add_task(db, "First").id)
        for _ in range(count):
            held_request(town)
        crowd(town, count)
        queries, programs = [], subprocesses_started()

        def note(*arguments):
            queries.append(arguments)

        event.listen(Engine, "before_cursor_execute", note)
        try:
            gt("status")
        finally:
            event.remove(Engine, "before_cursor_execute", note)
        return len(queries), subprocesses_started() - programs

    few = cost_with_more(1)
    assert few[0] and cost_with_more(12) == few
