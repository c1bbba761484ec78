"""Runs GraphQL on GitHub's published schema, and prices it by GitHub's documented rule."""

import functools
import re
from dataclasses import dataclass

import graphql

from tests.forge.github.descriptions import published

_MOST_NODES = 500_000
_SCALARS = {
    "DateTime": r"\d{4}-\d\d-\d\dT[\d:.]+Z",
    "GitObjectID": r"[0-9a-f]{40}",
    "BigInt": r"\d+",
    "URI": r"https?://\S+",
}


@dataclass
class Failure(Exception):
    """An error that GitHub would give too. Any other is a fault of the client or the stand-in."""

    type: str
    message: str


@functools.cache
def schema():
    return graphql.build_schema(published("schema.graphql"), assume_valid=True, no_location=True)


@functools.cache
def checked(query):
    document = graphql.parse(query)
    rules = [*graphql.specified_rules, graphql.NoDeprecatedCustomRule]
    errors = graphql.validate(schema(), document, rules)
    assert not errors, [error.message for error in errors]
    return document


@functools.cache
def points(query):
    """Count a request for each list, as if each were full, and divide by 100. The least is 1."""
    document = checked(query)
    operation = graphql.get_operation_ast(document)
    fragments = {d.name.value: d for d in document.definitions if d is not operation}
    lists = list(_lists(operation, schema().get_root_type(operation.operation), fragments, 1))
    assert sum(requests * size for requests, size in lists) <= _MOST_NODES, "too many nodes"
    return max(1, int(sum(requests for requests, _ in lists) / 100 + 0.5))


def _lists(node, parent, fragments, times):
    """Yield for each list how often it may be fetched, and its size."""
    for part in node.selection_set.selections:
        if not isinstance(part, graphql.FieldNode):
            spread = isinstance(part, graphql.FragmentSpreadNode)
            fragment = fragments[part.name.value] if spread else part
            kind = schema().get_type(fragment.type_condition.name.value)
            yield from _lists(fragment, kind, fragments, times)
        elif part.selection_set:
            kind, size = graphql.get_named_type(parent.fields[part.name.value].type), 1
            if kind.name.endswith("Connection"):
                sizes = [a.value for a in part.arguments or () if a.name.value in ("first", "last")]
                assert len(sizes) == 1, f"{part.name.value} needs one of first and last"
                size = int(sizes[0].value)
                assert 1 <= size <= 100, f"{part.name.value} asks for {size} at once"
                yield times, size
            yield from _lists(part, kind, fragments, times * size)


def run(query, variables, root):
    """Objects are dicts. A field that takes arguments, or is costly, is a function."""
    done = graphql.execute_sync(
        schema(), checked(query), root, variable_values=variables, field_resolver=_resolve
    )
    errors = []
    for error in done.errors or ():
        assert isinstance(error.original_error, Failure), f"{error.path}: {error.message}"
        errors.append(vars(error.original_error) | {"path": error.path})
    return {"data": done.data} | ({"errors": errors} if errors else {})


def _resolve(source, info, **arguments):
    value = source[info.field_name]
    value = value(**arguments) if callable(value) else value
    pattern = _SCALARS.get(graphql.get_named_type(info.return_type).name)
    assert not pattern or value is None or re.fullmatch(pattern, value), f"{value} is malformed"
    return value
