"""A tool call as the text that the person decides on. The hook imports this."""

import json
from typing import Any

_LONGEST = 100_000
SHELLS = ("Bash", "exec_command", "shell_command", "run_shell_command")


def describe(tool: str, arguments: object) -> str:
    text = _whole(tool, arguments).encode(errors="backslashreplace").decode()
    if (more := len(text) - _LONGEST) > 0:
        return f"{text[:_LONGEST]}\n({more} more characters are not shown)"
    return text


def _whole(tool: str, arguments: Any) -> str:
    match arguments:
        case {"command": str(command)} | {"cmd": str(command)} if tool in SHELLS:
            return "\n".join([command, *_conditions(arguments)])
        case {"file_path": str(path), "old_string": str(old), "new_string": str(new)}:
            everywhere = arguments.get("replace_all") or arguments.get("allow_multiple")
            heading = f"Edit {path}" + (", at every match" if everywhere else "")
            return "\n".join([heading, *_marked("-", old), *_marked("+", new)])
        case {"file_path": str(path), "content": str(content)}:
            return "\n".join([f"Write {path}", *_marked("+", content)])
        case str():
            return f"{tool}\n{arguments}"
    return f"{tool} {json.dumps(arguments, ensure_ascii=False)}"


def _conditions(arguments: Any) -> list[str]:
    """List what changes a command's effect, besides its words."""
    folder = arguments.get("workdir") or arguments.get("dir_path")
    unconfined = arguments.get("dangerouslyDisableSandbox")
    return [f"(in {folder})"] * bool(folder) + ["(outside Claude's sandbox)"] * bool(unconfined)


def _marked(mark: str, text: str) -> list[str]:
    return [mark + line for line in text.removesuffix("\n").split("\n")] if text else []


def squeezed(text: str) -> str:
    """Drop what a terminal adds to text in wrapping it and putting it in a frame."""
    return "".join(text.replace("│", "").replace("─", "").split())
