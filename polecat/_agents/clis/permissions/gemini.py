"""Which commands Gemini CLI runs without asking, and what the person approved for a project."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from gastown._core.system.files import locked, write_atomically
from polecat._agents.clis.allowed_commands import READING_COMMANDS, READING_UNLESS
from polecat._agents.clis.permissions.checkout import read_table, table
from polecat._agents.interface import Start

# Patterns are in RE2, and are matched against the command as a JSON string, which `_END` ends.
# Gemini drops a rule in which a group has a quantifier, so an optional group is written `(?:a|)`.
_END = r'"\x00'
_QUOTE = r"""(?:'|\\"|)"""
_ADDRESS = r"(?:\+?[0-9]+|\$|/[^/\\\[']*/)"
_PRINTS_LINES = rf'sed -n {_QUOTE}{_ADDRESS}(?:,{_ADDRESS}|)p{_QUOTE}(?: [\w./][^\s"]*|){_END}'
_COUNTS_LINES = rf"uniq(?: -[a-z]+|){_END}"
_PLAIN = r"[^<>\x00]*"
_DISCARD = rf" (?:2>&1|[12&]?> ?/dev/null)(?:[ ;]{_PLAIN}|)"
_ONLY_DISCARDS = rf"(?:[ ;]{_PLAIN}|){_DISCARD}(?:{_DISCARD}|){_END}"
_WITH_MESSAGE = rf"""(?:cd|git) {_PLAIN}\\"\$\(cat <<'EOF'\\n[^\x00]*\\nEOF\\n *\)\\"{_END}"""


def carry_approvals(start: Start, home: Path) -> None:
    """Accept for the sandbox those of the project's subagents that the person has accepted."""
    file, sandbox = home / "acknowledgments" / "agents.json", str(start.place.sandbox)
    if not file.exists():
        return
    with locked(file.with_name("gastown.lock"), wait=30, what="Gemini's settings"):
        accepted = read_table(file)
        if (theirs := table(accepted, str(start.checkout))) != table(accepted, sandbox):
            write_atomically(file, json.dumps(accepted | {sandbox: theirs}, indent=2))


def is_trusted(checkout: Path | None, home: Path) -> bool:
    """Whether the person trusts their checkout. Of the folders above it, the nearest decides."""
    choices = {
        Path(name).parent if choice == "TRUST_PARENT" else Path(name): choice
        for name, choice in read_table(home / "trustedFolders.json").items()
    }
    folders = (checkout, *checkout.parents) if checkout else ()
    nearest = next((choices[folder] for folder in folders if folder in choices), None)
    return nearest in ("TRUST_FOLDER", "TRUST_PARENT")


def policy_for(commands: Sequence[str]) -> str:
    """Return a policy of the lowest priorities, so that the person's own rules come first."""
    return "\n".join(_rules(commands))


def despite_narrowing(commands: Sequence[str], *homes: Path) -> str:
    """Return a rule that keeps `commands` allowed, if the settings in one of `homes` would not.

    Once `tools.allowed` names a shell command, Gemini denies all others, at priority 290.
    """
    lists = (table(read_table(home / "settings.json"), "tools").get("allowed") for home in homes)
    if not any(re.search(r"(?:run_shell_command|ShellTool)\(", str(names)) for names in lists):
        return ""
    modes = ["default", "autoEdit", "yolo"]
    return "\n" + _rule("allow", commandPrefix=list(commands), priority=295, modes=modes)


def _rules(commands: Sequence[str]) -> Iterator[str]:
    """The first rule that matches a line says whether it may redirect. Each part is then judged."""
    starts = [*commands, *READING_COMMANDS, *READING_UNLESS]
    for command, acting in READING_UNLESS.items():
        if command not in commands:
            pattern = rf"{command} (?:[^;&|\x00]* |){_QUOTE}(?:{acting})"
            yield _rule("ask_user", commandRegex=pattern)
    if own := [command for command in commands if re.search(r"[<>`]|\$\(", command)]:
        yield _rule(
            "allow", commandPrefix=own, allowRedirection=True, allowCommandSubstitution=True
        )
    for start in starts:
        literal = re.sub(r"[][\\.+*?(){}|^$]", r"\\\g<0>", json.dumps(start, ensure_ascii=False))
        pattern = rf"{literal[1:-1]}{_ONLY_DISCARDS}"
        yield _rule("allow", commandRegex=pattern, allowRedirection=True)
    if "git commit" in commands:
        yield _rule(
            "allow",
            commandRegex=_WITH_MESSAGE,
            allowRedirection=True,
            allowCommandSubstitution=True,
        )
    yield _rule("allow", commandPrefix=starts)
    yield _rule("allow", commandRegex=f"{_PRINTS_LINES}|{_COUNTS_LINES}")


def _rule(decision: str, **conditions: object) -> str:
    rule = {"toolName": "run_shell_command", "decision": decision, "priority": 0}
    # Not `yolo`, in which a rule that matches can only add a dialog.
    rule |= {"modes": ["default", "autoEdit", "plan"], **conditions}
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in rule.items())
    return f"[[rule]]\n{''.join(lines)}"
