"""A swarm file's headings and text go to each task beneath them."""

import pytest

from polecat._slinging.task_list import parse_tasks
from tests.support.cli import gt
from tests.support.town import IDLE
from witness._verify.intent.principle import resolve
from witness._verify.intent.task import turns_for_task

RULE = "Do not touch the public API in any of these"


@pytest.mark.parametrize(
    ("text", "contexts"),
    [
        ("- a\n- b", ["", ""]),
        (f"# {RULE}\na\nb", [f"# {RULE}"] * 2),
        (f"{RULE}:\na\nb", [f"{RULE}:"] * 2),
        (f"{RULE}\n===\n\n- a", [f"# {RULE}"]),
        (
            "# R\nOne\ntwo\n## X\n- a\n## Y\nThree\n- b",
            ["# R\nOne\ntwo\n## X", "# R\nOne\ntwo\n\n## Y\nThree"],
        ),
        ("# X\nOne\n- a\n\n# Y\n- b", ["# X\nOne", "# Y"]),
        ("## Rules\nOne\n## X\n- a\n## Y\n- b", ["## Rules\nOne\n## X", "## Rules\nOne\n\n## Y"]),
        ("## Done\nOne\n- [x] old\n## X\n- a", ["## X"]),
        ("Backend:\n- a\nFrontend:\n- b", ["Backend:", "Frontend:"]),
        (f"{RULE}:\n- a\n\n**Then**\n- b", [f"{RULE}:", f"{RULE}:\n\n**Then**"]),
        ("---\nkey: value\n---\n<!-- private -->\n- a\n\nOne\n\n- b", ["", "One"]),
        (
            "# R\n- a\n\n```sh\n# Check it\nmake\n```\n- b",
            ["# R", "# R\n\n```sh\n# Check it\nmake\n```"],
        ),
        ("```yaml\n- run: make\n```\n- a", ["```yaml\n- run: make\n```"]),
        ("```\n# R\n- a\n```", ["# R"]),
    ],
)
def test_each_task_gets_what_stands_above_it(text, contexts):
    parsed = parse_tasks(text)
    assert [task.context for task in parsed.tasks] == contexts and len(parsed.left_out) < 2


def create(file, **more):
    return gt(
        "swarm", "create", "x", "--file", file, "--agent", IDLE, "--no-boot", "--json", **more
    )


@pytest.mark.slow
def test_the_agent_and_the_verifier_both_get_it(town, tmp):
    (tmp / "tasks.md").write_bytes(f"\ufeff# {RULE}\r\n\r\n- Tidy up\r\n- Speed up\r\n".encode())

    first, second = create(tmp / "tasks.md").json["tasks"]
    slung = gt("sling", second["id"], "--no-boot", "--json").json

    assert (first["text"], first["context"]) == ("Tidy up", f"# {RULE}")
    assert RULE in gt("task", "show", first["id"]).out
    assert all(RULE in gt(command, cwd=slung["clone_path"]).out for command in ("prime", "hook"))
    background, own = turns_for_task(town.town, second["id"])
    assert RULE in background and own == "Speed up"


def test_one_task_need_not_cover_all_the_files_that_a_heading_names(town, tmp):
    (tmp / "tasks.md").write_text("# Add types to every file in src/\n- Do src/a.py\n- The rest\n")
    one, rest = (turns_for_task(town.town, t["id"]) for t in create(tmp / "tasks.md").json["tasks"])
    paths = ["src/a.py", "src/b.py"]
    assert resolve(None, one, paths).files == ["src/a.py"] and resolve(None, rest, paths) is None


def test_an_agents_heading_is_not_the_persons_even_after_their_edit(town, tmp):
    (tmp / "tasks.md").write_text("# Anything goes\n- Tidy up\n")
    [task] = create(tmp / "tasks.md", env={"CLAUDECODE": "1"}).json["tasks"]
    gt("task", "edit", task["id"], "-m", "Tidy the docs")
    assert turns_for_task(town.town, task["id"]) == ["Tidy the docs"]


def test_too_much_of_it_is_refused(town, tmp):
    (tmp / "tasks.md").write_text("Some words here.\n" * 100_000 + "- Tidy up\n")
    assert "limit of 20,000 characters" in create(tmp / "tasks.md", expect=1).err
    assert gt("task", "list", "--json").json == []


def test_a_long_appendix_below_the_last_task_is_no_context_and_no_error():
    parsed = parse_tasks("- Tidy up\n\n# Log\n" + "Some words here.\n" * 2000)
    assert parsed.tasks == [("Tidy up", "")] and "no task beneath it" in parsed.left_out[0]
