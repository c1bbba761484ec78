"""Several tool calls in one reply of the scripted model."""

from dataclasses import dataclass

from tests.agents import model, wire


@dataclass(frozen=True)
class Together:
    calls: tuple
    tokens: int = 100


def teach(monkeypatch):
    """Let the scripted model take `Together` as a step."""

    def wire_for(path):
        found = wire.wire_for(path)
        if found:
            alone = found.events

            def events(step, tokens, body):
                if not isinstance(step, Together):
                    return alone(step, tokens, body)
                replies = [alone(found.plain(call, body), tokens, body) for call in step.calls]
                return _merged(found.cli, replies)

            found.events = events
        return found

    monkeypatch.setattr(model, "wire_for", wire_for)


def _merged(cli, replies):
    first = replies[0]
    if cli == "claude":
        blocks = [e | {"index": n} for n, reply in enumerate(replies) for e in reply[1:-2]]
        return [first[0], *blocks, *first[-2:]]
    if cli == "codex":
        return [first[0], *(reply[1] for reply in replies), first[-1]]
    for (reply,) in replies[1:]:
        first[0]["candidates"][0]["content"]["parts"] += reply["candidates"][0]["content"]["parts"]
    return first
