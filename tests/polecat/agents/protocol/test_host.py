"""A scripted protocol agent as a polecat, in a real pane."""

import pytest

from gastown._core.errors import Conflict
from polecat._agents.interface import Activity, Answer
from tests.polecat.agents.protocol.scripted import Slung, choices, heard
from tests.support.cli import gt
from tests.support.waiting import until


def test_a_task_goes_from_sling_to_done_with_one_dialog(town):
    cat = Slung(
        town,
        """
        def turn(text):
            say("I will write\\nthe file.")
            write("a.txt", "one\\n")
            run("touch b.txt")
            run("git add -A && git commit -qm 'Add files' && gt done")
        """,
    )
    dialog = cat.wait(Activity.DIALOG).dialog
    assert dialog.text == "touch b.txt"
    assert town.patrol()[cat.name].state == "waiting"
    cat.wait_shown("I will write\nthe file.")
    with pytest.raises(Conflict):
        cat.agent.answer(*cat.seat, Answer("another", True))
    cat.agent.answer(*cat.seat, Answer(dialog.id, True))
    with pytest.raises(Conflict):
        cat.agent.answer(*cat.seat, Answer(dialog.id, True))
    until(lambda: town.polecat(cat.name).exit)
    assert [choice for _, choice in choices()] == ["once"] * 3
    assert "Do the task" in heard()[0]
    print(gt("peek", cat.name).out)
