"""Tokens come from the transcripts, and outlast them."""

import json

from gastown._core.store.tables.spending import Spender
from polecat._agents.interface import Tokens
from polecat._state.spending import record_tokens
from tests.support.cli import gt
from tests.support.town import IDLE
from tests.support.waiting import until

USAGE = {"input_tokens": 1000, "output_tokens": 200, "cache_read_input_tokens": 30}
REPLY = {"type": "assistant", "message": {"id": "1", "content": "Hello.", "usage": USAGE}}
# Stands in for Claude Code: writes one reply to the transcript that it was told to keep.
CLAUDE = f"""#!/bin/sh
until [ "$1" = --session-id ]; do shift; done
mkdir -p ~/.claude/projects/p
echo '{json.dumps(REPLY)}' > ~/.claude/projects/p/$2.jsonl
{IDLE}
"""


def totals(view):
    return [row["total"] for row in gt("costs", "--json").json[view]]


def test_costs_add_up_over_attempts_and_are_kept_after_the_nuke(town, tmp):
    assert "No polecat" in gt("costs").out
    (tmp / "tools" / "claude").write_text(CLAUDE)
    (tmp / "tools" / "claude").chmod(0o755)
    town.set(polecat__token_budget=2000)
    first = gt("sling", "Count", "--no-boot", "--json").json
    until(lambda: totals("polecats") == [1230])
    assert town.patrol()[first["name"]].state == "working"

    gt("polecat", "nuke", first["name"], "--force")
    for transcript in town.home.glob(".claude/projects/p/*"):
        transcript.unlink()
    second = gt("sling", first["issue"], "--no-boot", "--json").json
    town.sling()

    until(lambda: totals("polecats") == [1230, 1230, None])
    assert (totals("tasks"), totals("rigs")) == ([2460, None], [2460])
    assert " ".join(gt("costs", "--by", "rig").out.split()).endswith("shop 2,000 400 60 0 2,460")
    assert town.patrol()[second["name"]].state == "waiting"


def test_a_loops_tokens_add_up_and_count_towards_its_rig(town):
    for tokens in (Tokens(10, 1), None, Tokens(20, 2, 3)):
        record_tokens(town.town, "shop", Spender.LOOP, "fast-1", tokens)
    assert (totals("loops"), totals("tasks"), totals("rigs")) == ([36], [], [36])
    assert "fast-1" in gt("costs", "--by", "loop").out
