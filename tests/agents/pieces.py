"""Cuts a reply's events into the many small ones that a slow model sends."""

import itertools

_TOPICS = ("Reading the handler", "Weighing a wrapper", "Tracing its callers", "Checking the cache")
_REASONING = "The handler reads the session before it checks the token, so the order matters. "
_PIECES_A_TOPIC = 4


def in_pieces(cli, events, count, thinking):
    """Return the events to send at once, `count` lists to send one by one, and the last ones."""
    cut = {"claude": _anthropic, "codex": _openai, "gemini": _google}.get(cli, _chat_completions)
    return cut(events, count, thinking)


def _cut(text, count):
    ends = [len(text) * number // count for number in range(count + 1)]
    return [text[start:end] for start, end in itertools.pairwise(ends)]


def _title(number):
    return f"**{_TOPICS[number % len(_TOPICS)]}, part {number}**\n\n"


def _thoughts(count):
    """Yield a section's number and a piece of it. Each starts with a title, as real ones do."""
    for number in range(count):
        section, place = divmod(number, _PIECES_A_TOPIC)
        title = "" if place else _title(section)
        yield section, f"{title}Point {number}: {_REASONING}"


def _anthropic(events, count, thinking):
    opening, start, whole, *closing = events
    if not thinking:
        field = "text" if "text" in whole["delta"] else "partial_json"
        parts = _cut(whole["delta"][field], count)
        pieces = [[whole | {"delta": whole["delta"] | {field: part}}] for part in parts]
        return [opening, start], pieces, closing
    thought = start | {"content_block": {"type": "thinking", "thinking": "", "signature": ""}}
    deltas = [{"type": "thinking_delta", "thinking": text} for _, text in _thoughts(count)]
    signed = whole | {"delta": {"type": "signature_delta", "signature": "made-up"}}
    answer = [event | {"index": 1} if "index" in event else event for event in events[1:]]
    pieces = [[whole | {"delta": delta}] for delta in deltas]
    return [opening, thought], pieces, [signed, closing[0], *answer]


def _openai(events, count, thinking):
    opening, done, _ = events
    item = done["item"]

    def event(name, **fields):
        return {"type": f"response.{name}", "item_id": item.get("id", "fc_1"), **fields}

    if thinking:
        item, pieces = {"type": "reasoning", "id": "rs_1", "summary": []}, []
        for section, text in _thoughts(count):
            opens = [event("reasoning_summary_part.added", summary_index=section)]
            delta = event("reasoning_summary_text.delta", summary_index=section, delta=text)
            pieces.append([*opens * text.startswith("**"), delta])
        last = [done | {"item": item}, *events[1:]]
        return [opening, event("output_item.added", item=item)], pieces, last
    if item["type"] == "message":
        name, text, empty = "output_text", item["content"][0]["text"], {"content": []}
    else:
        name, text, empty = "function_call_arguments", item["arguments"], {"arguments": ""}
    pieces = [[event(f"{name}.delta", delta=part)] for part in _cut(text, count)]
    return [opening, event("output_item.added", item=item | empty)], pieces, events[1:]


def _google(events, count, thinking):
    """Google sends a tool call in one piece, so nothing comes before it."""

    def chunk(**part):
        return {"candidates": [{"content": {"role": "model", "parts": [part]}}]}

    (whole,) = events
    (part,) = whole["candidates"][0]["content"]["parts"]
    if thinking:
        thoughts = (_title(number) + _REASONING for number in range(count))
        return [], [[chunk(text=text, thought=True)] for text in thoughts], events
    if "text" not in part:
        return [], [[]] * count, events
    parts = _cut(part["text"], count + 1)
    part["text"] = parts.pop()
    return [], [[chunk(text=text)] for text in parts], events


def _chat_completions(events, count, thinking):
    whole, *closing = events
    (choice,) = whole["choices"]

    def chunk(**delta):
        return whole | {"choices": [choice | {"delta": delta}]}

    opening = chunk(role="assistant")
    if thinking:
        return [opening], [[chunk(reasoning_content=t)] for _, t in _thoughts(count)], events
    if text := choice["delta"].get("content"):
        return [opening], [[chunk(content=part)] for part in _cut(text, count)], closing
    (call,) = choice["delta"]["tool_calls"]
    named = chunk(tool_calls=[call | {"function": call["function"] | {"arguments": ""}}])
    parts = _cut(call["function"]["arguments"], count)
    pieces = [[chunk(tool_calls=[{"index": 0, "function": {"arguments": p}}])] for p in parts]
    return [opening, named], pieces, closing
