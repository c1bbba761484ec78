"""Conditions over metrics. They are parsed and walked here, and never run as Python."""

import ast
import math
import operator
import re
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from gastown._core.console.text import did_you_mean
from gastown._core.errors import GtError
from refinery._loop.definition.percentages import PERCENT, Percentages

Values = Mapping[str, float]

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., float]] = {"abs": abs, "min": min, "max": max}
_TOKEN = re.compile(
    r"(?P<percentage>[\d.]+)\s*%(?P<of>\s*of\b)?|[\d.]+[eE][-+]\d+|[\w.]+|[<>=!]=|&&|\|\||\*\*|//|\S"
)
_SPELLINGS = {"≤": "<=", "≥": ">=", "≠": "!=", "=": "==", "−": "-", "&&": "and", "||": "or"} | {
    word.upper(): word for word in ("and", "or", "not")
}
_SYNTAX = "Use numbers, metrics, previous.NAME, baseline.NAME, + - * /, comparisons, and, or, not."
_MAX_LENGTH = 500


@dataclass(frozen=True)
class Expression:
    tree: ast.expr

    def holds(self, values: Values) -> bool | None:
        """Evaluate the condition. Return None if it depends on a value that is missing."""
        return _truth(self.tree, values)


def is_expression(text: str, metrics: Collection[str]) -> bool:
    """Whether the text is meant as an expression, even a faulty one, and not as a sentence."""
    if re.search(r"[<>=≤≥≠]|\b(previous|baseline)\.\w|^[\w.]+\(.*\)$|__\w+__\(", text):
        return True
    words = set(re.findall(r"[^\W\d]\w*", text))
    return words <= {*metrics, "and", "or", "not"}


def parse_expression(
    text: str, names: Collection[str], printed_as_percent: Collection[str] = ()
) -> Expression:
    """Parse a condition that may use `names`. Raise GtError if it has anything else."""
    if len(text) > _MAX_LENGTH:
        raise GtError(f"the expression is longer than {_MAX_LENGTH} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(" ".join(map(_in_python, _TOKEN.finditer(text))), mode="eval").body
        tree = Percentages(printed_as_percent).visit(tree)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise GtError(f"'{text}' is not a valid expression", _SYNTAX) from None
    _check_condition(tree, names)
    return Expression(tree)


def _in_python(token: re.Match[str]) -> str:
    if token["percentage"]:
        return f"{PERCENT}({token['percentage']})" + (" *" if token["of"] else "")
    return _SPELLINGS.get(token[0], token[0])


def _check_condition(node: ast.expr, names: Collection[str]) -> None:
    match node:
        case ast.BoolOp(values=parts):
            for part in parts:
                _check_condition(part, names)
        case ast.UnaryOp(op=ast.Not(), operand=part):
            _check_condition(part, names)
        case ast.Compare(left, ops, rest) if all(type(op) in _OPERATORS for op in ops):
            for side in (left, *rest):
                _check_number(side, names)
        case _:
            _check_number(node, names)
            raise GtError(
                f"'{ast.unparse(node)}' is a number, not a condition",
                "Compare it, as in `ms < previous.ms`.",
            )


def _check_number(node: ast.expr, names: Collection[str]) -> None:
    parts: list[ast.expr] = []
    match node:
        case ast.Constant(value) if type(value) in (int, float):
            pass
        case ast.Name() | ast.Attribute(value=ast.Name()):
            if (name := ast.unparse(node)) not in names:
                plain = ", ".join(each for each in names if "." not in each)
                raise GtError(
                    f"'{name}' is not a metric of this loop",
                    f"{did_you_mean(name, names)}It has {plain}.",
                )
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            parts = [left, right]
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            parts = [operand]
        case ast.Call(ast.Name("abs"), [_] as parts, []):
            pass
        case ast.Call(ast.Name("min" | "max"), [_, _, *_] as parts, []):
            pass
        case _:
            raise GtError(f"'{ast.unparse(node)}' is not allowed in an expression", _SYNTAX)
    for part in parts:
        _check_number(part, names)


def _truth(node: ast.expr, values: Values) -> bool | None:
    if isinstance(node, ast.UnaryOp):
        inner = _truth(node.operand, values)
        return None if inner is None else not inner
    if isinstance(node, ast.BoolOp):
        answers = [_truth(part, values) for part in node.values]
        decisive = isinstance(node.op, ast.Or)
        return decisive if decisive in answers else None if None in answers else not decisive
    assert isinstance(node, ast.Compare)
    try:
        sides = [_number(side, values) for side in (node.left, *node.comparators)]
    except (KeyError, ArithmeticError):
        return None
    if not all(map(math.isfinite, sides)):
        return None
    return all(_OPERATORS[type(op)](*sides[n : n + 2]) for n, op in enumerate(node.ops))


def _number(node: ast.expr, values: Values) -> float:
    match node:
        case ast.Constant(int(value) | float(value)):
            return float(value)
        case ast.BinOp(left, op, right):
            return float(_OPERATORS[type(op)](_number(left, values), _number(right, values)))
        case ast.UnaryOp(op, operand):
            return float(_OPERATORS[type(op)](_number(operand, values)))
        case ast.Call(ast.Name(name), arguments):
            return _FUNCTIONS[name](*(_number(argument, values) for argument in arguments))
    return values[ast.unparse(node)]
