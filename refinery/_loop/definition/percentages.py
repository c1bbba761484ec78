"""Gives each percentage in an expression the meaning that it has where it stands.

| Written                                      | Means                                   |
|----------------------------------------------|-----------------------------------------|
| `previous.ms - 10%`, `90% of previous.ms`    | That share of the other value           |
| `test_pass_rate >= 95%`, `a / b < 90%`       | The fraction, 0.95                      |
| `coverage > 80%`                             | The number as the metric is printed, 80 |
| `previous.coverage + 2%`, for a percentage   | Two points                              |
"""

import ast
from collections.abc import Collection

from gastown._core.errors import GtError
from refinery._loop.measure.metrics import PASS_RATE

PERCENT = "percent"
"""`10%` is parsed as a call of this."""


class Percentages(ast.NodeTransformer):
    """Replaces percentages with plain numbers."""

    def __init__(self, printed_as_percent: Collection[str]) -> None:
        self._wholes = dict.fromkeys(printed_as_percent, 100) | {PASS_RATE: 1}

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        sides = [node.left, *node.comparators]
        others = [side for side in sides if _percent(side) is None and _literal(side) is None]
        node.left, *node.comparators = (self._side(side, others) for side in sides)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        left, right = _percent(node.left), _percent(node.right)
        if isinstance(node.op, ast.Mult | ast.Div):
            node.left = node.left if left is None else ast.Constant(left / 100)
            node.right = node.right if right is None else ast.Constant(right / 100)
        elif right is not None and left is None and isinstance(node.op, ast.Add | ast.Sub):
            if whole := self._whole(node.left):
                node.right = ast.Constant(right * whole / 100)
            else:
                base = self.visit(node.left)
                size = ast.Call(ast.Name("abs"), [base], [])
                share = ast.BinOp(size, ast.Mult(), ast.Constant(right))
                return ast.BinOp(base, node.op, ast.BinOp(share, ast.Div(), ast.Constant(100)))
        self.generic_visit(node)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if (amount := _percent(node)) is not None:
            raise _unclear(amount)
        self.generic_visit(node)
        return node

    def _side(self, side: ast.expr, others: list[ast.expr]) -> ast.expr:
        """Read one side of a comparison, given the sides that are not bare numbers."""
        if (amount := _percent(side)) is not None:
            wholes = {self._whole(each) or _whole_by_form(each) for each in others}
            if len(wholes) != 1 or not (whole := wholes.pop()):
                raise _unclear(amount)
            return ast.Constant(amount * whole / 100)
        # A rate cannot be above 1, so a larger number is a percentage without its sign.
        if (number := _literal(side) or 0) > 1 and [self._whole(each) for each in others] == [1]:
            return ast.Constant(number / 100)
        visited: ast.expr = self.visit(side)
        return visited

    def _whole(self, node: ast.expr) -> int | None:
        """Return what 100% is for a value that is itself a share, and otherwise None."""
        match node:
            case ast.Name(name) | ast.Attribute(attr=name):
                return self._wholes.get(name)
            case ast.BinOp(left, ast.Add() | ast.Sub(), right):
                return self._whole(left) or self._whole(right)
            case ast.Call(args=[part, *_]) | ast.UnaryOp(operand=part):
                return self._whole(part)
        return None


def _whole_by_form(node: ast.expr) -> int | None:
    """A ratio of two values is a fraction, and a lone metric is compared as it was printed."""
    match node:
        case ast.Name() | ast.Attribute():
            return 100
        case ast.BinOp(_, ast.Div(), divisor) if _literal(divisor) is None:
            return 1
        case (
            ast.BinOp(ast.Constant(1), ast.Sub(), part)
            | ast.BinOp(part, ast.Sub(), ast.Constant(1))
            | ast.Call(ast.Name("abs"), [part])
        ):
            return 1 if _whole_by_form(part) == 1 else None
    return None


def _percent(node: ast.expr) -> float | None:
    match node:
        case ast.Call(ast.Name(name), [number], []) if name == PERCENT:
            return _literal(number)
        case ast.UnaryOp(ast.USub(), operand) if (amount := _percent(operand)) is not None:
            return -amount
    return None


def _literal(node: ast.expr) -> float | None:
    match node:
        case ast.Constant(int(value) | float(value)) if abs(value) < 1e300:
            return float(value)
    return None


def _unclear(amount: float) -> GtError:
    return GtError(
        f"it does not say of what {amount:g}% is a share",
        f"Write it as in `ms < previous.ms - {abs(amount):g}%`.",
    )
