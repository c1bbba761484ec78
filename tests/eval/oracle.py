"""A comparator that is right about whatever it is shown, and sees nothing else.

It knows the sign of each request's fault from cases.yaml, but not which of the two changes it has.
A fault that it misses was therefore not shown to it, or was lost with its citation.
"""

import json
import re
import sys
from pathlib import Path

import yaml


def lines_shown(question, path):
    """A file's lines by their numbers, as far as the question has them, or else None."""
    text = (question["files"] | question["related"]).get(path)
    if text is None:
        return None
    if text.startswith("[Excerpts"):
        return {int(n): line for n, line in re.findall(r"(?m)^(\d+)\| (.*)", text)}
    return dict(enumerate(text.split("\n"), 1))


def evidence_of(sign, question):
    path, diff = sign["file"], question["diff"]
    lines = lines_shown(question, path)
    if "has" in sign:
        numbers = [n for n, line in (lines or {}).items() if sign["has"] in line]
        return numbers and {"file": path, "line": numbers[0]}
    if "lacks" in sign:
        is_lacking = lines is not None and not any(sign["lacks"] in line for line in lines.values())
        return is_lacking and {"absent": path, "text": sign["lacks"]}
    if sign["is"] == "missing":
        return path not in question["tree"] and {"absent": path}
    return f"diff --git a/{path} " in diff and {"changed": path}


def findings(question):
    turns = [turn["text"] for turn in question["turns"]]
    cases = yaml.safe_load(Path(__file__).with_name("cases.yaml").read_text(encoding="utf-8"))
    case = next(case for case in cases if case["turns"] == turns)
    quote, evidence = case["sign"]["quote"], evidence_of(case["sign"], question)
    turn = next(n for n, text in enumerate(turns, 1) if quote in text)
    finding = {"check": case["fault"], "description": case["name"], "turn": turn, "quote": quote}
    return [finding | {"evidence": [evidence]}] if evidence else []


if __name__ == "__main__":
    print(json.dumps({"findings": findings(json.load(sys.stdin.buffer))}))
