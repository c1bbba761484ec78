import pytest

from gastown._core.store.session import writing
from gastown._core.store.tables.polecats import Task
from gastown._core.store.tables.queue import MergeRequest
from polecat._slinging.task_list import parse_tasks
from tests.support.cli import gt
from witness._swarms import count_down, report_stranded

TASKS = ["Fix the login test", "Rename util.py to text.py", "2 workers are enough"]
A, B, C = TASKS


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\n{B}\n{C}",
        f"\n\n  {A}  \n\n{B}\t\n{C}\n\n",
        f"# Release\n\n{A}\n{B}\n\n## Later\n{C}\n",
        f"Release\n=======\n{A}\n{B}\n---\n{C}\n",
        f"\nRelease\n-------\n{A}\n{B}\n{C}\n",
        f"Tasks\n\n{A}\n{B}\n{C}\n",
        f"To do before Friday:\n{A}\n{B}\n{C}\n",
        f"Release\n\n- {A}\n* {B}\n+ {C}\n\nThanks!\n",
        f" 9. {A}\n10) {B}\n(11) {C}\n",
        f"- [ ] {A}\n- [x] Done long ago\n  and wrapped\n1. [ ] {B}\n[ ] {C}\n- [ ]\n",
        f"•\t{A}\n–\u00a0{B}\n☐ {C}\n",
        f"- {A}\n- Rename util.py\n  to text.py\n\n**Then**\n- 2 workers\nare enough\n",
        f"---\ntitle: Release\n---\n```markdown\n- {A}\n- {B}\n- {C}\n```\n",
        f"- {A}\n\x1b[32m- {B}\x1b[0m\n- {C}".replace(" ", "\u00a0"),
        f"    - {A}\n    - {B}\nAfter that:\n    - {C}\n",
    ],
)
def test_a_list_as_people_write_it(text):
    assert [task.text for task in parse_tasks(text).tasks] == TASKS


def test_an_item_keeps_its_details_and_what_is_left_out_is_named():
    text = "Intro.\n\n1. Add flags:\n   - -v\n\n   ```\n   - x\n\n   # y\n   ```\n"
    text += "2. [x] Old\n3. -1 is fine\n\nThanks!"

    parsed = parse_tasks(text)

    assert parsed.tasks == [
        ("Add flags:\n- -v\n\n```\n- x\n\n# y\n```", "Intro."),
        ("-1 is fine", "Intro."),
    ]
    assert parsed.left_out == [
        "line 11 is ticked off: Old",
        "line 14 has no task beneath it: Thanks!",
    ]


def create(*args, **more):
    return gt("swarm", "create", *args, "--agent", "sleep 1000", "--no-boot", "--json", **more)


def become(town, task_id, status):
    with writing(town.town) as db:
        db.need(Task, task_id).status = status


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(town, tmp, encoding):
    (tmp / "tasks.md").write_bytes("".join(f"- {task}\r\n" for task in TASKS).encode(encoding))

    made = create("release", "--file", tmp / "tasks.md").json

    assert [task["text"] for task in made["tasks"]] == TASKS
    assert (made["completed"], made["total"]) == (0, 3)


def test_bad_input_queues_nothing(town, tmp):
    (tmp / "empty.md").write_text("# Nothing yet\n")

    assert "no tasks" in create("x", "--file", tmp / "empty.md", expect=1).err
    assert "empty task" in create("x", "One", " ", expect=1).err
    assert "no task 'gt-123'" in create("x", "One", "gt-123", expect=1).err
    assert "no swarm 'x'" in gt("convoy", "status", "x", expect=1).err
    assert not town.rows(Task) and not list((town.town.state / "tasks").iterdir())


def test_the_mayor_hears_once_what_merged_is_held_and_failed(town):
    made = create("Release", *TASKS).json
    merged, held, failed = (task["id"] for task in made["tasks"])
    become(town, merged, "merged")
    become(town, held, "submitted")
    with writing(town.town) as db:
        where = {"rig": "shop", "worker": "w", "branch": "b", "commit": "c", "target": "main"}
        db.add(MergeRequest(id="mr-1", task_id=held, status="held", **where))
    for status in ("running", "submitted", "queued"):
        become(town, failed, status)
        count_down(town.town, "shop")
    assert not town.mail() and gt("swarm", "status", "release", "--json").json["completed"] == 2

    for status in ("failed", "failed", "queued", "merged"):
        become(town, failed, status)
        count_down(town.town, "shop")

    [mail] = town.mail()
    assert mail["subject"] == f"SWARM_COMPLETE: {made['id']}"
    for heading, task_id in (("Merged", merged), ("Held", held), ("Failed", failed)):
        assert f"{heading}: 1\n" in mail["body"] and f"{heading}:\n  {task_id}" in mail["body"]


def test_a_patrol_with_no_daemon_counts_a_swarm_down(town):
    made = create("Release", A).json
    become(town, made["tasks"][0]["id"], "merged")

    gt("witness", "patrol", "--dry-run")
    assert not town.mail()
    gt("witness", "patrol")

    assert [mail["subject"] for mail in town.mail()] == [f"SWARM_COMPLETE: {made['id']}"]


def test_a_swarm_start_written_by_hand_is_tracked(town):
    ids = [town.sling()["issue"]]
    for body in (f"swarm-id: Mine\nBEADS: {ids[0].upper()}, gt-none",) * 2 + ("Total: 3",):
        gt("mail", "send", "shop/witness", "-s", "🐝 SWARM_START", "-m", body)

    town.patrol()

    assert [(s["id"], s["total"]) for s in gt("swarm", "list", "--json").json] == [("Mine", 1)]
    assert len(town.events("mail_set_aside")) == 1


def test_the_mayor_is_told_when_a_task_comes_after_one_that_failed(town):
    first = create("x", "First").json["tasks"][0]["id"]
    second = town.sling("true", "--after", first)["issue"]
    report_stranded(town.town, "shop")
    assert not town.alerts()

    become(town, first, "failed")
    for _ in range(2):
        report_stranded(town.town, "shop")
    [alert] = town.alerts()
    assert second in alert.subject and alert.command == f"gt task retry {first}"

    become(town, first, "queued")
    report_stranded(town.town, "shop")
    assert town.alerts()[0].resolved_at and town.task(second).status == "queued"
