"""Describes the interface of whichever gt is imported, and compares two such descriptions.

A release runs this file too, to have its own interface recorded. So it uses nothing of gt's but
the command line.
"""

import json
from collections import defaultdict

import click

from gastown._cli import root
from tests.support.cli import gt

ALIASES = ("convoy",)
HIDDEN = ("agent-signal",)
_TYPES = {
    dict: "object",
    list: "list",
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    type(None): "null",
}


def commands():
    """Each command's arguments and flags, by its path."""
    found = {}

    def visit(command, words):
        context = click.Context(command, **root.gt.context_settings)
        found[" ".join(["gt", *words])] = _parameters(command.get_params(context))
        if isinstance(command, click.Group):
            for name in [*command.list_commands(context), *(() if words else ALIASES + HIDDEN)]:
                if child := command.get_command(context, name):
                    visit(child, [*words, name])

    visit(root.gt, [])
    return found


def _parameters(parameters):
    """An argument goes by its place, and a flag by each of its spellings."""
    arguments = [each for each in parameters if isinstance(each, click.Argument)]
    found = {f"argument {n}": _parameter(each) for n, each in enumerate(arguments, 1)}
    for option in (each for each in parameters if isinstance(each, click.Option)):
        for spelling in option.opts + option.secondary_opts:
            found[spelling] = _parameter(option) | {"same as": option.opts}
    return found


def _parameter(parameter):
    info = parameter.to_info_dict()
    kind = info["type"]
    facts = {
        "takes": kind["name"] if kind["param_type"] != "Path" else "text",
        "required": info["required"],
        "repeats": info["multiple"] or info["nargs"] == -1,
        # To the user, no default and an empty one are the same.
        "default": info["default"] or None,
        **{key: kind[key] for key in ("choices", "case_sensitive", "min", "max") if key in kind},
    }
    return json.loads(json.dumps(facts))


def settings():
    """Each setting's default. It needs a town that sets nothing."""
    gt("config", "set", "agents.any.command", "true")
    listed = gt("config", "list", "--json").json
    gt("config", "unset", "agents.any.command")
    return {each["key"]: {"default": each["value"]} for each in listed}


class Recorder:
    """Runs a scenario's commands, and notes their exit codes and the types of their JSON fields."""

    def __init__(self):
        self.exits, self.fields = {}, defaultdict(lambda: defaultdict(set))
        self._commands = commands()

    def __call__(self, line, *values, **how):
        """Run `line`, with one of `values` for each `{}` in it."""
        given = iter(values)
        words = [next(given) if word == "{}" else word for word in line.split()]
        paths = (" ".join(["gt", *line.split()[:length]]) for length in (2, 1, 0))
        path = next(path for path in paths if path in self._commands)
        self.run(path, line, words, **how)

    def run(self, path, line, words, text=False, **how):
        as_json = "--json" in self._commands[path] and not text
        ran = gt(*words, *["--json"] * as_json, expect=None, **how)
        self.exits.setdefault(f"gt {line}", []).append(str(ran.code))
        if as_json and ran.out:
            for field, kind in _fields(ran.json, "$"):
                self.fields[path][field].add(kind)

    def results(self):
        return {
            "exit codes": {line: " ".join(codes) for line, codes in self.exits.items()},
            "json": {
                path: {field: sorted(kinds) for field, kinds in fields.items()}
                for path, fields in self.fields.items()
            },
        }


def _fields(value, path):
    yield path, _TYPES[type(value)]
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _fields(item, f"{path}[]")


def differences(released, now, path=()):
    """Yield what was removed or changed. More keys, choices, spellings or repeats are allowed."""
    where = " > ".join(path)
    if isinstance(released, dict) and isinstance(now, dict):
        for key, value in released.items():
            if key in now:
                yield from differences(value, now[key], (*path, key))
            else:
                yield f"{where} > {key} is gone"
    elif path[-1] in ("choices", "same as"):
        if not set(released) <= set(now):
            yield f"{where} was {released}, and is {now}"
    elif released != now and (path[-1], now) != ("repeats", True):
        yield f"{where} was {released!r}, and is {now!r}"


def newly_required(released, now):
    """Yield the added arguments and flags that a released command line would lack."""
    for path in released.keys() & now.keys():
        for name in now[path].keys() - released[path].keys():
            spellings = now[path][name].get("same as", [])
            if now[path][name]["required"] and not released[path].keys() & spellings:
                yield f"{path} > {name} is new, and required"
