"""What the adapters make of real transcripts and screens, and of damaged ones."""

import json
import re
import time
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polecat._agents.clis.transcripts import digest
from polecat._agents.clis.transcripts.cache import Cache
from polecat._agents.clis.transcripts.index import load_record
from polecat._agents.interface import Activity, Tokens
from polecat._agents.registry import PACKAGES, load_cli
from tests.polecat.agents.replay import FIXTURES, Replay

MOMENTS = {
    "tool": (Activity.TOOL, "cat fifo"),
    "thinking": (Activity.THINKING, ""),  # The tool has just printed the words of a usage limit.
    "idle": (Activity.IDLE, ""),
    "idle again": (Activity.IDLE, ""),
    "draft": (Activity.IDLE, ""),
    "gave up": (Activity.GAVE_UP, "no such model"),
    "bad key": (Activity.DIALOG, "API key not valid"),
    "dialog": (Activity.DIALOG, "cp README.md /scratch/approved"),
    "interrupted": (Activity.IDLE, ""),
    "limit": (Activity.LIMIT, "sage limit"),
}


def test_each_captured_moment_is_read_as_what_it_was(replay):
    for moment in replay.moments:
        reading = replay.play_to(moment)
        activity, words = MOMENTS[moment]
        assert (reading.activity, reading.draft) == (activity, moment == "draft"), moment
        assert words in reading.detail, moment


def test_each_reply_is_counted_once_however_the_file_is_cut(replay):
    whole = b"".join(replay.rows[: replay.moments["idle again"]["rows"]])
    for start in range(0, len(whole), 211):
        replay.append(whole[start : start + 211])
        reading = replay.read("idle")
    assert (reading.tokens, reading.tool_calls) == (Tokens(5300, 40), 1)
    assert reading.last_step_at == pytest.approx(time.time(), abs=240)


def test_errors_and_prompts_are_not_progress(replay):
    steps = replay.play_to("idle again").steps
    assert replay.play_to("bad key").steps == steps > 0


def test_context_is_the_last_prompt_over_the_window(tmp):
    replay = Replay(tmp, "claude", {"agents": {"claude": {"context_window": 400}}})
    assert replay.play_to("idle").context_used == 0.25


def test_only_what_is_new_is_read(replay):
    before = replay.play_to("tool")
    size = replay.transcript.stat().st_size
    replay.transcript.write_bytes(b"?" * (size - 1) + b"\n")
    assert replay.read("tool") == before
    assert replay.play_to("idle").activity == Activity.IDLE


def test_a_huge_row_and_rubbish_are_passed_over(replay, monkeypatch):
    monkeypatch.setattr(digest, "LONGEST_ROW", 1 << 16)
    replay.play_to("tool")
    replay.append(b'{"result": "' + b"x" * (1 << 18) + b'"}\n\xff\x00\n[]\n' + b"[" * 9999 + b"\n")
    assert replay.read("tool").activity == Activity.THINKING
    assert replay.play_to("idle again").tokens == Tokens(5300, 40)


def test_a_damaged_cache_is_made_again(replay):
    before = replay.play_to("idle")
    (replay.place.state_dir / "transcripts.json").write_text('{"digests": {"x": 3}')
    assert replay.read("idle") == before


def test_a_cache_that_a_kill_cut_short_falls_back_on_its_version_before(replay):
    tool, cache = replay.play_to("tool"), replay.place.state_dir / "transcripts.json"
    replay.transcript.write_bytes(b"?" * (replay.transcript.stat().st_size - 1) + b"\n")
    cache.write_bytes(cache.read_bytes() + b"\n" + cache.read_bytes()[:40])
    assert replay.read("tool") == tool
    assert replay.play_to("idle again").tokens == Tokens(5300, 40)
    replay.transcript.unlink()
    assert replay.read("idle").tokens == Tokens(5300, 40)


def test_a_cache_stays_small_and_keeps_text_that_is_no_unicode(tmp):
    for number in range(200):
        Cache(tmp, "cache").save({"number": number, "cut": "\ud83d" + "x" * 1000})
    assert Cache(tmp, "cache").content == {"number": 199, "cut": "\ud83d" + "x" * 1000}
    assert (tmp / "cache").stat().st_size < 64 << 10


def test_tokens_outlive_a_deleted_transcript(replay):
    tokens = replay.play_to("idle").tokens
    replay.transcript.unlink()
    assert replay.agent.read(replay.place, None, "").tokens == tokens != Tokens()


def test_an_unfamiliar_format_falls_back_and_says_so(replay):
    replay.append(replay.rows[0] + b'{"kind": "something new"}\n' * 300)
    reading = replay.read("idle")
    assert reading.activity == Activity.UNKNOWN and "format" in reading.detail
    assert replay.read("dialog").activity == Activity.DIALOG


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_an_unknown_version_falls_back_and_says_so(tmp, cli):
    replay = Replay(tmp, cli)
    replay.rows = [re.sub(rb'(?<=version": ")[\d.]+', b"9.0.0", row) for row in replay.rows]
    reading = replay.play_to("idle")
    assert reading.activity == Activity.UNKNOWN and "version 9.0.0" in reading.detail


def test_a_transcript_that_never_comes_falls_back(replay):
    assert replay.read("idle").activity == Activity.THINKING
    record = load_record(replay.place.state_dir)
    record.launched -= 600
    record.save(replay.place.state_dir)
    assert replay.read("idle").activity == Activity.UNKNOWN


def test_state_from_a_newer_gt_is_reported_not_raised(replay):
    (replay.place.state_dir / "launch.json").write_text('{"format": 2}')
    assert "newer gt" in replay.read("idle").detail


def test_a_restart_resumes_the_conversation_and_forgets_its_tool(replay):
    session = replay.session
    replay.play_to("tool")
    argv = replay.launch(resume=True).argv
    assert session in argv and {"--resume", "resume"} & set(argv)
    assert replay.read("idle").activity == Activity.THINKING


def test_a_restart_in_a_moved_sandbox_starts_a_conversation_there(replay, tmp):
    replay.play_to("tool")
    (tmp / "town").rename(tmp / "moved")
    sandbox, repo = tmp / "moved/r/polecats/a", tmp / "moved/r/repos/a.git"
    replay.place = replace(replay.place, sandbox=sandbox, repo=repo)
    assert not {"--resume", "resume"} & set(replay.launch(resume=True).argv)
    assert replay.play_to("idle").activity == Activity.IDLE


def test_a_restart_with_nothing_to_resume_starts_afresh(replay):
    assert not {"--resume", "resume"} & set(replay.launch(resume=True).argv)


def test_a_handoff_empties_the_context_and_keeps_the_tokens(replay):
    tokens = replay.play_to("idle").tokens
    replay.launch()
    reading = replay.read("idle")
    assert (reading.activity, reading.tokens) == (Activity.THINKING, tokens)
    assert not reading.context_used
    assert replay.play_to("idle").tokens.total == 2 * tokens.total


def test_codex_ignores_an_earlier_namesake_and_other_folders(tmp):
    replay = Replay(tmp, "codex")
    whole = b"".join(replay.rows)
    replay.transcript.parent.mkdir(parents=True)
    earlier = re.sub(rb'(?<="timestamp": ")\d{4}', b"2001", whole)
    replay.transcript.with_name("rollout-earlier.jsonl").write_bytes(earlier)
    other = whole.replace(b"/r/polecats/a", b"/r/polecats/b")
    replay.transcript.with_name("rollout-other.jsonl").write_bytes(other)
    assert replay.read("idle").steps == 0


def test_a_subagents_work_counts_while_its_parent_waits(tmp):
    replay = Replay(tmp, "claude")
    before = replay.play_to("tool")
    side = replay.transcript.with_suffix("") / "subagents" / "agent-1.jsonl"
    side.parent.mkdir(parents=True)
    side.write_bytes(b"".join(replay.rows[: replay.moments["idle"]["rows"]]))
    after = replay.read("tool")
    assert after.activity == Activity.TOOL
    assert after.steps > before.steps and after.tokens.total > before.tokens.total


def test_text_after_the_cursor_is_a_draft_only_with_a_person_there(replay):
    replay.play_to("draft")
    start = replay.moments["idle"]["cursor"][0]
    assert not replay.read("draft", cursor_x=start).draft
    assert replay.read("draft", cursor_x=start, last_key=1.0).draft


def test_a_limit_names_its_end_and_a_menu_needs_a_restart(tmp):
    for cli, is_menu, clock in (("codex", False, time.localtime), ("gemini", True, time.gmtime)):
        reading = Replay(tmp, cli).play_to("limit")
        assert reading.needs_restart == is_menu
        # Both say 7:09 AM. Until an hour after that, it is still today's.
        assert time.strftime("%H:%M", clock(reading.limit_resets_at)) == "07:10"
        assert -3660 < reading.limit_resets_at - time.time() < 86500
        (tmp / "state" / "launch.json").unlink()


@pytest.mark.parametrize(
    ("text", "activity"),
    [
        ("You've hit your session limit · resets 3pm (Europe/Paris)", Activity.LIMIT),
        ("API Error: Request rejected (429) · slow down", Activity.GAVE_UP),
    ],
)
def test_claude_tells_a_usage_limit_from_a_passing_429(tmp, text, activity):
    replay = Replay(tmp, "claude")
    replay.play_to("idle")
    row = {"type": "assistant", "isApiErrorMessage": True, "error": "rate_limit"}
    replay.append(json.dumps(row | {"message": {"content": text}}).encode() + b"\n")
    assert replay.read("idle").activity == activity


ROWS = [
    (cli, line) for cli in PACKAGES for line in (FIXTURES / f"{cli}.jsonl").read_text().splitlines()
]


@settings(max_examples=300)
@given(st.sampled_from(ROWS), st.data())
def test_no_row_with_a_part_of_the_wrong_kind_raises(sample, data):
    cli, line = sample
    node = row = json.loads(line)
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (node[key] and isinstance(node[key], dict | list) and data.draw(st.booleans())):
            break
        node = node[key]
    node[key] = data.draw(st.sampled_from([None, -1, 1e999, "x", [], [7], {}]))
    state = digest.Digest()
    for event in digest.parse_line(json.dumps(row).encode(), load_cli(cli).events)[1]:
        state.apply(event, 0)
    assert min(state.tokens) >= 0
