"""Tokens come from the transcripts, and outlast them."""

import json
import socket

import pytest

from gastown._core.store.tables.spending import Spender
from polecat._agents.interface import Tokens
from polecat._state.spending import record_tokens
from tests.support.cli import gt
from tests.support.town import IDLE
from tests.support.waiting import until

USAGE = {"input_tokens": 1000, "output_tokens": 200, "cache_read_input_tokens": 30}
MODEL = "claude-sonnet-4-5-20250929"
MESSAGE = {"id": "1", "model": MODEL, "content": "Hello.", "usage": USAGE}
REPLY = {"type": "assistant", "message": MESSAGE}
# Stands in for Claude Code: writes one reply to the transcript that it was told to keep.
CLAUDE = f"""#!/bin/sh
[ "$1" = --version ] && exit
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
    assert "shop 2,000 400 60 0 2,460 $0.01 " in " ".join(gt("costs", "--by", "rig").out.split())
    removed, live, plain = gt("costs", "--json").json["polecats"]
    assert removed["estimated_usd"] == live["estimated_usd"] == 0.006009
    assert plain["estimated_usd"] is None and "unknown  Do the task" in gt("costs").out
    assert town.patrol()[second["name"]].state == "waiting"


def test_a_loops_tokens_add_up_and_count_towards_its_rig(town):
    for tokens in (Tokens(10, 1), None, Tokens(20, 2, 3)):
        record_tokens(town.town, "shop", Spender.LOOP, "fast-1", tokens)
    assert (totals("loops"), totals("tasks"), totals("rigs")) == ([36], [], [36])
    assert "fast-1" in gt("costs", "--by", "loop").out


def test_the_estimate_prices_each_kind_of_token_by_its_model_and_offline(town, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a network call"))
    million = 1_000_000  # Far past the size of request from which this model costs more.
    for tokens in (Tokens(million, million), Tokens(0, 0, 10 * million, million)):
        record_tokens(town.town, "shop", Spender.LOOP, "known", tokens.used_by(MODEL))
    record_tokens(town.town, "shop", Spender.LOOP, "new", Tokens(700).used_by("our-own\x1b[2J"))
    record_tokens(town.town, "shop", Spender.VERIFIER, "", Tokens(300))

    found = gt("costs", "--json").json
    assert [row["estimated_usd"] for row in found["loops"]] == [3 + 15 + 3 + 3.75, None]
    assert (found["total"]["estimated_usd"], found["total"]["unpriced_tokens"]) == (24.75, 1000)
    assert gt("costs").out.splitlines() == [
        "TASK          TOKENS  ESTIMATE  TITLE",
        "loop      13,000,000    $24.75  known",
        "loop             700  unpriced  new",
        "verifier         300  unpriced  Changes with no task",
        "Total     13,001,000   >$24.75",
        "",
        "This is an estimate in US dollars, at list prices. It is not your bill.",
        "It leaves out 1,000 unpriced tokens: no price is known for our-own\\x1b[2J.",
    ]
