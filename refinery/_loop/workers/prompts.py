"""Builds a worker's prompt from its role, its working rules, the loop's state and the task."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gastown._core.console.text import one_line, read_saved
from gastown._core.errors import GtError
from gastown._core.system.files import shipped
from refinery._loop.definition.parse import JUDGMENTS, Definition
from refinery._loop.measure.metrics import describe
from refinery._loop.state import State


def compose(role: str, added: Sequence[str], **sections: str) -> str:
    """Join the sections of a prompt. `added` has the project's own working rules."""
    rules = _shipped("discipline") + "".join(f"\n- {rule}" for rule in added)
    parts = {"Role": _shipped(role), "Discipline": rules}
    parts |= {title.replace("_", " ").capitalize(): text for title, text in sections.items()}
    parts["Your report"] = _shipped("report")
    body = "\n\n".join(f"## {title}\n\n{text}" for title, text in parts.items() if text)
    return f"[gt] One step of `gt loop`.\n\n{body}\n".replace("\0", "")


def round_prompt(role: str, state: State, definition: Definition, **more: str) -> str:
    return compose(
        role,
        state.setup.discipline,
        from_earlier_loops=state.setup.memory,
        loop_state=_loop_state(state, definition),
        task=_task(state, definition),
        **more,
    )


def project_discipline(checkout: Path) -> list[str]:
    """Read the rules under `discipline.add` in a `## gt` or `## sonmat` section.

    The section may be in CLAUDE.md or AGENTS.md.
    """
    rules = []
    for name in ("CLAUDE.md", "AGENTS.md"):
        with suppress(GtError):
            for section in _our_sections(read_saved(checkout / name)):
                rules += _added_rules(section)
    return list(dict.fromkeys(rules))


def _our_sections(text: str) -> list[str]:
    sections, ours, fenced = [], False, False
    for line in text.splitlines():
        if line.lstrip().startswith("```"):
            fenced = not fenced
        elif not fenced and re.match("##? ", line):
            ours = line.strip("# \t").lower() in ("gt", "sonmat")
            sections.append("")
        elif ours:
            sections[-1] += f"{line}\n"
    return sections


def _added_rules(section: str) -> list[str]:
    # The section mixes Markdown and YAML, so a YAML parser would refuse it.
    found = re.search(r"(?s)discipline\b.*?\badd[*`]*:[*`]*([^\n]*)\n(.*)", section)
    if not found:
        return []
    if inline := found[1].strip():
        quoted = re.findall(r"\"([^\"]+)\"|'([^']+)'|([^,\[\]\s][^,\[\]]*)", inline)
        return ["".join(each).strip() for each in quoted] if inline[0] in "[\"'" else [inline]
    rules: list[str] = []
    indent = 0
    for line in filter(str.strip, found[2].splitlines()):
        depth = len(line) - len(line.lstrip())
        if (item := re.match(r"\s*[-*] +(.*)", line)) and (not rules or depth >= indent):
            rules.append(item[1].strip())
            indent = depth
        elif rules and depth > indent:
            rules[-1] += f" {line.strip()}"
        else:
            break
    return [re.sub(r"^([\"'])(.*)\1$", r"\2", rule) for rule in rules]


def _shipped(name: str) -> str:
    text = shipped("prompts/loop-worker.md").read_text(encoding="utf-8")
    return text.split(f"\n## {name}\n")[1].split("\n## ")[0].strip()


def _loop_state(state: State, definition: Definition) -> str:
    lines = [
        f"Round {state.iterations} of at most {state.max_iterations}. {state.scope.describe()}."
    ]
    lines += [f"Keep word for word, in {each.path}:\n{each.text}" for each in state.scope.passages]
    if state.setup.run:
        lines.append(f"After you, gt runs: {state.setup.run}")
    if definition.metrics:
        lines.append(f"From the start to the last kept version: {_progress(state)}")
    if definition.criteria:
        lines.append(f"Criteria: {', '.join(definition.criteria)}")
    lines += [f"To {verdict}: {rule.text}" for verdict, rule in definition.judge.items()]
    if definition.exit:
        lines.append(f"The loop ends when: {definition.exit.text}")
    told = [each for each in state.journal if each.kind in (*JUDGMENTS, "report")][-24:]
    if told:
        lines.append("\nEarlier rounds. Do not repeat what was discarded.")
    for each in told:
        label = "its worker said" if each.kind == "report" else each.kind
        lines.append(f"- Round {each.iteration}, {label}: {one_line(each.text, 500)}")
    lines += [
        f"Open {each.label}, {each.trigger}: {each.cause}. Next: {each.action}."
        for each in state.escalations[-5:]
        if not each.resolved
    ]
    if state.previous.output and not state.previous.ok:
        lines.append(f"\nThe last kept version prints:\n{state.previous.output}")
    return "\n".join(lines)


def _progress(state: State) -> str:
    return describe(state.previous, state.baseline)


def _task(state: State, definition: Definition) -> str:
    goal, *later = state.turns
    parts = [
        f"The goal, in the person's words:\n{goal}",
        *(f"The person also says: {turn}" for turn in later),
        definition.approach and f"The approach that they chose: {definition.approach}",
        definition.instruction and f"This round: {definition.instruction}",
        f"The goal is not met yet:\n{state.blocked_by}" if state.missing else "",
        state.target,
    ]
    return "\n\n".join(filter(None, parts))
