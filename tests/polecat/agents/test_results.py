"""Which results of the real CLIs' tools are the same. The rows are shaped as theirs are."""

import json

import pytest

from polecat._agents.clis.transcripts.digest import Digest, parse_line
from polecat._agents.registry import load_cli

IDS = ("b64plnn1u", "b29non2zn", "byavctitq", "bdre9mppk")


def claude(call, name, given, text, image):
    picture = {"type": "image", "source": {"type": "base64", "data": image}}
    content = [{"type": "text", "text": text}, picture] if image else text
    use = {"type": "tool_use", "id": call, "name": name, "input": given}
    result = {"type": "tool_result", "tool_use_id": call, "content": content}
    yield {"type": "assistant", "message": {"content": [use]}}
    yield {"type": "user", "message": {"content": [result]}}


def codex(call, name, given, text, image):
    output = [{"type": "input_image", "image_url": image}] if image else text
    for payload in (
        {"type": "function_call", "name": name, "arguments": json.dumps(given)},
        {"type": "function_call_output", "output": output},
    ):
        yield {"type": "response_item", "payload": payload | {"call_id": call}}


def gemini(call, name, given, text, image):
    result = [{"functionResponse": {"id": call, "response": {"output": text}}}]
    result += [{"inlineData": {"data": image}}] * bool(image)
    made = {"id": call, "name": name, "args": given, "status": "success", "result": result}
    yield {"id": call, "type": "gemini", "content": "", "toolCalls": [made]}


def circle_after(cli, calls):
    """Each call is a tool's name, its arguments, its result's text, and its image if any."""
    digest, events = Digest(), load_cli(cli.__name__).events
    for number, (name, given, text, *image) in enumerate(calls):
        for row in cli(str(number), name, given, text, "".join(image)):
            for event in parse_line(json.dumps(row).encode(), events)[1]:
                digest.apply(event, 0)
    assert digest.tool_calls == len(calls)
    return digest.repeats.circle(0)


@pytest.mark.parametrize("cli", [claude, codex, gemini])
@pytest.mark.parametrize("differ", [False, True])
def test_pictures_are_compared_whole(cli, differ):
    pictures = ["iVBORw0KGgo" * 500 + name * differ + "AAAA" * 500 for name in IDS]
    calls = [("screenshot", {}, "Taken.", picture) for picture in pictures]
    assert bool(circle_after(cli, calls)) != differ


@pytest.mark.parametrize("differ", [False, True])
def test_so_are_pages_with_the_same_header_and_footer(differ):
    menu = "".join(f"- link to section {number} of the shop\n" for number in range(80))
    pages = [f"{menu}{ware * differ}\n{menu}" for ware in ("pots", "mugs", "jugs", "tins")]
    calls = [("mcp__browser__click", {"element": "Next"}, page) for page in pages]
    assert bool(circle_after(claude, calls)) != differ


def test_a_command_that_prints_one_long_line_is_compared_beyond_its_start():
    lines = [json.dumps({"schema": "x" * 900, "next": name, "rest": "y" * 4000}) for name in IDS]
    assert not circle_after(claude, [("Bash", {"command": "./next"}, line) for line in lines])


@pytest.mark.parametrize(
    ("cli", "text"),
    [
        (claude, "Full output saved to: /home/al/.claude/projects/p/s/tool-results/{}.txt"),
        (gemini, "For full output see: /home/al/.gemini/x/tool-outputs/session-0f/run_{}_0.txt"),
    ],
)
def test_the_name_under_which_a_long_result_is_saved_hides_no_circle(cli, text):
    calls = [("Bash", {"command": "make 2>&1 | cat"}, text.format(name)) for name in IDS]
    assert not circle_after(cli, calls).polling


def read_output(name):
    return "Read", {"file_path": f"/run/claude-0/p/s/tasks/{name}.output"}, "building"


@pytest.mark.parametrize(
    ("cli", "text", "read"),
    [
        (claude, "Command running in background with ID: {}.", read_output),
        (
            claude,
            "Command did not complete within its 120s timeout and was moved to the background "
            "(ID: {}).",
            read_output,
        ),
        (
            gemini,
            "Command moved to background (PID: {}). Output hidden.",
            lambda name: ("read_background_output", {"pid": name}, "building"),
        ),
    ],
)
def test_a_command_that_keeps_going_to_the_background_is_polling(cli, text, read):
    starts = [("Bash", {"command": "make test"}, text.format(name)) for name in IDS]
    assert circle_after(cli, starts).polling
    with_reads = [call for pair in zip(starts, map(read, IDS), strict=True) for call in pair]
    assert circle_after(cli, with_reads).polling


def test_so_is_reading_what_a_background_command_has_printed():
    assert circle_after(claude, [read_output(IDS[0])] * 3).polling
