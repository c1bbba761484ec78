"""The public API, as a program uses it."""

import dataclasses
import inspect
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gastown import api
from gastown.api import Conflict, Forbidden, GtError, NotFound, Town
from tests.support.cli import gt
from tests.support.repos import make_remote
from tests.support.town import COMMIT, IDLE, LISTENER
from tests.support.waiting import until

pytestmark = pytest.mark.slow

MANUAL = (Path(__file__).parents[3] / "docs" / "python-api.md").read_text()


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    return done.stdout


def as_in_json(result, printed):
    values = json.loads(json.dumps(dataclasses.asdict(result)))
    return values == {name: printed[name] for name in values}


def test_the_examples_of_the_manual_print_what_it_says(town):
    agent = town.script(f"sleep 1; {COMMIT}; gt done; {IDLE}")
    town.set(polecat__agent=agent, refinery__test_command="true", refinery__verify="skip")
    code = "\n".join(re.findall(r"(?s)```python\n(.*?)```", MANUAL))
    expected = re.findall(r"# prints: (.*)", code)
    assert expected and python(code).splitlines() == expected


def test_the_manual_has_every_public_name_argument_and_field():
    for name, method in inspect.getmembers(Town, inspect.isfunction):
        if not name.startswith("_"):
            [listed] = re.findall(rf"\| `{name}\((.*?)\)`", MANUAL)
            assert re.findall(r"\w+", listed) == list(inspect.signature(method).parameters)[1:]
    for name in set(api.__all__) - {"Town"}:
        assert f"`{name}`" in MANUAL
        if dataclasses.is_dataclass(result := getattr(api, name)):
            fields = " ".join(f"`{field.name}`" for field in dataclasses.fields(result))
            assert f"| `{name}` | {fields} |" in MANUAL
    assert not hasattr(api, "Client")


def test_importing_it_loads_neither_sqlmodel_nor_click():
    loaded = python("from gastown.api import *; import sys; print(*sys.modules)").split()
    assert "gastown.api._town" in loaded and not {"sqlmodel", "pydantic", "click"} & set(loaded)


def test_results_are_frozen_and_agree_with_the_json(town):
    opened = Town.open()
    slung = opened.sling("Listen", agent=town.script(LISTENER), name="ash")
    task = opened.task(slung.issue)
    assert opened.tasks(all=True) == opened.tasks(status="running") == [task]
    assert as_in_json(task, gt("task", "show", task.id, "--json").json)
    assert type(task.status) is type(slung.status) is str
    with pytest.raises(dataclasses.FrozenInstanceError):
        task.status = "merged"
    [polecat] = opened.polecats()
    assert (polecat.name, polecat.issue, polecat.clone_path) == ("ash", task.id, slung.clone_path)
    assert opened.nudge("ash", "Hello").target == "shop/ash"
    until(lambda: town.heard("ash") == ["[gt from mayor] Hello"])
    waited = opened.wait(task.id, timeout=0)
    assert (waited.merged, waited.timed_out, waited.tasks) == (False, True, (task,))
    assert opened.cancel(task.id).status == "cancelled"
    assert opened.retry(task.id, message="Once more").issue == task.id
    assert "Once more" in town.task(task.id).note


def test_a_question_is_answered_and_a_request_rejected(town, monkeypatch):
    ask = 'sleep 1; gt escalate "Which one?"; read -r answer'
    opened = Town.open()
    slung = opened.sling("Ask", agent=town.script(f"{ask}; {COMMIT}; gt done; {IDLE}"))
    [question] = until(lambda: [n for n in opened.needs_you() if n.kind == "help" and n.mail])
    assert as_in_json(question, gt("status", "--json").json["needs_you"][0])
    opened.reply(question.mail, "The first.")
    [request] = until(lambda: [r for r in opened.merge_requests() if r.status == "held"])
    assert as_in_json(request, gt("mq", "list", "--json").json[0])
    with monkeypatch.context() as patch, pytest.raises(Forbidden):
        patch.setenv("CLAUDECODE", "1")
        opened.approve(request.id)
    assert opened.reject(slung.issue, message="No.").status == "rejected"
    assert opened.merge_requests() == [] != opened.merge_requests(all=True)


def test_errors_have_kinds(town, tmp):
    opened, task = Town.open(), town.sling()["issue"]
    for call in (
        lambda: Town.open(tmp / "nowhere"),
        lambda: opened.task("gt-0"),
        lambda: opened.tasks(rig="blog"),
        lambda: opened.nudge("nobody", "Hello"),
        lambda: opened.approve("mr-0"),
        lambda: opened.wait("nothing"),
        lambda: opened.reply("msg-999", "Yes"),
    ):
        with pytest.raises(NotFound):
            call()
    with pytest.raises(Conflict, match="is working on it"):
        opened.retry(task)
    for call in (
        lambda: opened.sling(" ", agent=IDLE),
        lambda: opened.sling("a\0b", agent=IDLE),
        lambda: opened.tasks(status="done"),
    ):
        with pytest.raises(GtError) as refused:
            call()
        assert refused.value.kind == "failed" and refused.value.hint
    assert not (tmp / "nowhere").exists() and len(opened.tasks()) == 1


def test_two_towns_are_open_at_once_in_several_threads(town, tmp):
    elsewhere = {"GT_TOWN_ROOT": str(tmp / "other")}
    gt("install", env=elsewhere)
    gt("rig", "add", "blog", make_remote(tmp / "blog.git"), env=elsewhere)
    towns = [Town.open(), Town.open("other")]
    os.chdir("/")

    def work(opened):
        slung = opened.sling(f"In {opened.path.name}", agent=IDLE)
        return opened.task(slung.issue).rig

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, towns * 2)) == ["shop", "blog"] * 2
    assert [[task.text for task in opened.tasks()] for opened in towns] == [
        ["In town"] * 2,
        ["In other"] * 2,
    ]
    for opened in towns:
        assert all(Path(p.clone_path).is_relative_to(opened.path) for p in opened.polecats())
