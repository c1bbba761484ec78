import pytest

from deacon._restore.decide import TaskFacts, still_there, task_outcome
from gastown._core.store.tables.polecats import Polecat


def polecat(spawn_id, at, name="ace", task=None, phase="running"):
    fields = {"rig": "shop", "agent": "", "branch": "", "slot": 0, "phase": phase}
    return Polecat(id=spawn_id, name=name, task_id=task or spawn_id, created_at=at, **fields)


@pytest.mark.parametrize(
    ("polecats", "running", "on_disk", "kept"),
    [
        ([polecat("a", 1)], "", "a", "a"),
        ([polecat("a", 1)], "a", "", "a"),
        ([polecat("a", 1)], "", "", ""),
        ([polecat("a", 1), polecat("b", 2)], "", "ab", "b"),
        ([polecat("a", 1), polecat("b", 2, name="elm")], "", "ab", "ab"),
        ([polecat("a", 1), polecat("b", 2, name="elm", task="a")], "", "ab", "b"),
        ([polecat("a", 1), polecat("b", 2, phase="removed")], "", "a", ""),
        # The clock was set back between the two.
        ([polecat("a", 2), polecat("b", 1)], "b", "ab", "b"),
    ],
)
def test_a_sandbox_and_a_task_belong_to_their_latest_polecat(polecats, running, on_disk, kept):
    assert still_there(polecats, set(running), set(on_disk)) == set(kept)


@pytest.mark.parametrize(
    ("facts", "status"),
    [
        (TaskFacts("queued"), None),
        (TaskFacts("running"), None),
        (TaskFacts("reverted", has_landed=True), None),
        (TaskFacts("queued", is_worked_on=True, has_new_polecat=True), "running"),
        (TaskFacts("submitted", is_worked_on=True, has_open_request=True), "running"),
        (TaskFacts("cancelled", is_worked_on=True, has_new_polecat=True), "running"),
        (TaskFacts("blocked", is_worked_on=True), None),
        (TaskFacts("blocked", is_worked_on=True, has_new_polecat=True), "running"),
        (TaskFacts("running", has_open_request=True), "submitted"),
        (TaskFacts("submitted", has_open_request=True), None),
        (TaskFacts("submitted", has_landed=True), "merged"),
        (TaskFacts("queued", has_files=False, has_landed=True), "merged"),
        (TaskFacts("queued", has_files=False), "cancelled"),
        (TaskFacts("submitted", has_files=False, has_open_request=True), "cancelled"),
        (TaskFacts("failed", has_files=False), None),
        (TaskFacts("queued", has_new_polecat=True), "blocked"),
        (TaskFacts("merged", is_worked_on=True), None),
        (TaskFacts("answered", has_new_polecat=True), None),
    ],
)
def test_what_has_become_of_a_task(facts, status):
    outcome = task_outcome(facts)
    assert (outcome and outcome[0]) == status
