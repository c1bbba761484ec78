"""`gt schedule`, and the runs that the Deacon makes."""

import time

import pytest

from deacon._schedules import run
from deacon._schedules.records import clear_stray_environments, environment_file
from deacon._schedules.run import run_schedule
from gastown._core.store.backups import back_up
from gastown._core.store.session import close_databases, writing
from gastown._core.store.tables.polecats import Task
from gastown._core.store.tables.schedules import Schedule
from gastown._core.town import Town
from polecat._sandbox.task_files import task_environment
from tests.support.cli import gt
from tests.support.kill_steps import kill_at_every_step
from tests.support.repos import git
from tests.support.town import COMMIT, IDLE
from tests.support.waiting import until

KEY = {"SHOP_API_KEY": "s3cr3t-of-the-shop"}
WEEK = 7 * 86400


def add(*flags, name="deps", cron="0 6 1 1 *", agent=IDLE, env=KEY, expect=0):
    words = ("schedule", "add", name, cron, "Update it", "--agent", agent, "--no-boot", *flags)
    return gt(*words, env=env, expect=expect)


def listed():
    return gt("schedule", "list", "--json").json


def fall_due(town, seconds_ago=WEEK):
    with writing(town.town) as db:
        schedule = db.need(Schedule, "deps")
        schedule.due_at = time.time() - seconds_ago
    return schedule


def as_deacon(town, schedule):
    run_schedule(Town(town.town.root).acting_as("deacon"), schedule)


def files_with_the_key(town):
    files = (path for path in town.town.root.rglob("*") if path.is_file())
    return [path for path in files if KEY["SHOP_API_KEY"].encode() in path.read_bytes()]


def test_add_list_and_remove_say_what_is_kept_and_take_it_away(town):
    assert "No schedules" in gt("schedule", "list").out
    said = add(name="Deps", cron=" 30  6 * * 1-5", env=KEY | {"TZ": "Asia/Kolkata"}).out
    assert "At 06:30 on Monday through Friday, Asia/Kolkata time" in said
    assert "whole environment" in said and "SHOP_API_KEY" in said and "s3cr3t" not in said

    (found,) = listed()
    assert (found["name"], found["cron"], found["rig"]) == ("deps", "30 6 * * 1-5", "shop")
    assert found["next_run"].endswith("T01:00:00.000Z") and "SHOP_API_KEY" in found["keys"]
    assert "the Deacon is not running" in gt("schedule", "list", "shop").out
    (file,) = files_with_the_key(town)
    assert (str(file), file.stat().st_mode & 0o777) == (found["environment_file"], 0o600)

    assert "one of that name" in add(env={}, expect=1).err and files_with_the_key(town) == [file]
    assert "Did you mean 'deps'?" in gt("schedule", "remove", "dep", expect=1).err
    gt("schedule", "remove", "DEPS")
    assert listed() == files_with_the_key(town) == []


def test_bad_input_and_an_agent_change_nothing(town):
    assert "its hour is wrong" in add(cron="0 25 * * *", expect=1).err
    assert "in quotes" in gt("schedule", "add", "deps", *"06123", "Update", expect=1).err
    assert "schedule name" in add(name="../deps", expect=1).err
    assert "no such branch" in add("--target", "nowhere", expect=1).err
    assert "empty task" in gt("schedule", "add", "deps", "@daily", " ", expect=1).err
    assert "only the person" in add(env=KEY | {"CLAUDECODE": "1"}, expect=1).err
    assert listed() == files_with_the_key(town) == []


def test_missed_runs_come_to_one_and_none_starts_while_the_last_is_open(town):
    add("--no-merge", cron="@hourly")
    missed = fall_due(town)
    assert "deps is due, but the Deacon is not running" in gt("status").out
    as_deacon(town, missed)
    as_deacon(town, missed)
    (task,) = town.rows(Task)
    assert (task.text, task.author, task.no_merge) == ("Update it", "person", True)
    assert task_environment(town.town, task.id).items() >= KEY.items()
    assert time.time() - 60 < town.rows(Schedule)[0].due_at <= time.time() + 3600

    as_deacon(town, fall_due(town))
    assert len(town.rows(Task)) == 1 and task.id in town.events("schedule_skipped")[0].reason
    assert (listed()[0]["last_task"], listed()[0]["last_status"]) == (task.id, "queued")
    gt("task", "cancel", task.id)
    as_deacon(town, fall_due(town))
    assert len(town.rows(Task)) == 2


@pytest.mark.parametrize(("stop", "state"), [(["estop"], "frozen"), (["rig", "park"], "parked")])
def test_nothing_is_slung_in_a_stopped_rig_and_the_run_stays_due(town, stop, state):
    add()
    gt(*stop, "shop")
    as_deacon(town, missed := fall_due(town))
    assert not town.rows(Task) and town.rows(Schedule)[0].due_at == missed.due_at
    assert listed()[0]["waits_for"] == f"shop is {state}" and not town.alerts()


def test_a_schedule_that_is_removed_during_its_sling_leaves_no_task_and_no_key(town, monkeypatch):
    def remove_first(*args, real=run.settings_for_work):
        gt("schedule", "remove", "deps")
        return real(*args)

    add()
    monkeypatch.setattr(run, "settings_for_work", remove_first)
    as_deacon(town, fall_due(town))
    assert town.rows(Task) == town.alerts() == files_with_the_key(town) == []


def test_a_sling_that_fails_tells_the_person_once_and_runs_when_it_can(town):
    git(town.origin, "branch", "next", "main")
    add("--target", "next")
    git(town.origin, "branch", "-D", "next")
    missed = fall_due(town)
    as_deacon(town, missed)
    as_deacon(town, missed)
    (mail,) = town.mail()
    assert "deps cannot sling" in mail["subject"] and "no such branch" in mail["body"]
    assert "gt nudge deacon" in gt("status").out and not town.rows(Task)

    git(town.origin, "branch", "next", "main")
    as_deacon(town, missed)
    assert town.rows(Task)[0].target == "next" and town.alerts()[0].resolved_at


def test_the_keys_go_with_the_rig_and_so_do_those_of_an_add_that_was_killed(town):
    add()
    environment_file(town.town, "half").write_text(KEY["SHOP_API_KEY"])
    clear_stray_environments(town.town)
    assert files_with_the_key(town) == [environment_file(town.town, "deps")]
    assert "1 schedule" in gt("rig", "remove", "shop", expect=1).err
    gt("rig", "remove", "shop", "--force")
    assert listed() == files_with_the_key(town) == []


def test_a_restore_repeats_no_run_and_brings_no_removed_schedule_back(town):
    add(), add(name="removed")
    fall_due(town)
    back_up(town.town)
    as_deacon(town, town.rows(Schedule, Schedule.name == "deps")[0])
    gt("schedule", "remove", "removed")
    add(name="later")
    before = [(each["name"], each["next_run"], each["last_task"]) for each in listed()]
    close_databases()
    town.town.database.unlink()
    gt("doctor", "--fix", expect=None)
    assert [(each["name"], each["next_run"], each["last_task"]) for each in listed()] == before


@pytest.mark.slow
def test_a_run_that_is_killed_at_any_step_is_slung_exactly_once(town):
    def check(_):
        (schedule,) = town.rows(Schedule)
        if schedule.due_at < time.time():
            as_deacon(town, schedule)
        (task,) = town.rows(Task, Task.status == "queued")
        assert town.rows(Schedule)[0].last_task_id == task.id and not town.alerts()
        assert not town.events("schedule_skipped")
        gt("task", "cancel", task.id)

    add()
    kill_at_every_step(town.folder, lambda: fall_due(town), lambda due: as_deacon(town, due), check)


@pytest.mark.slow
def test_the_deacon_wakes_for_a_run_whose_work_lands_with_the_kept_key(town):
    town.set(refinery__test_command="true", refinery__verify="skip", deacon__patrol_interval="1h")
    script = f'echo "$SHOP_API_KEY" > ~/key; sleep 1; {COMMIT}; gt done; {IDLE}'
    add(agent=town.script(script))
    gt("up")
    due_at = fall_due(town, seconds_ago=-4).due_at
    add(name="other")  # This wakes the Deacon before the run is due.

    until(lambda: listed()[0]["last_status"] == "merged")
    (task,) = town.rows(Task)
    assert task.created_at >= due_at and (town.home / "key").read_text().split() == [*KEY.values()]
