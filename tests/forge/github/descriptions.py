"""Holds REST requests and replies to GitHub's OpenAPI descriptions."""

import functools
import json
import re
from pathlib import Path

from openapi_schema_validator import OAS30Validator, oas30_format_checker

FOLDER = Path(__file__).parents[3] / ".github-api"
CLOUD, OLDEST_SERVER = "api.github.com.json", "ghes-3.17.json"
_JSON = "application/json"
# Documented for the whole API, and so not for each operation.
_ANYWHERE = (401, 403, 404)
_BLANKS = {"integer": 0, "number": 0, "boolean": False, "array": [], "string": ""}
_FORMATS = {"uri": "http://127.0.0.1/", "date-time": "2020-01-01T00:00:00Z", "email": "a@b.invalid"}


def published(name):
    assert (FOLDER / name).exists(), "Run `make github-api`, which fetches GitHub's descriptions."
    return (FOLDER / name).read_text()


@functools.cache
def description(name=CLOUD):
    return Description(json.loads(published(name), object_hook=_mended))


def _mended(part):
    """GitHub leaves null out of nullable enums, and requires a field that it does not describe."""
    if part.get("nullable") is True and "enum" in part:
        part["enum"].append(None)
    if isinstance(part.get("required"), list) and "properties" in part:
        part["required"] = [name for name in part["required"] if name in part["properties"]]
    return part


class Description:
    def __init__(self, document):
        self._document = document
        self._paths = {_unnamed(path): item for path, item in document["paths"].items()}

    def check_request(self, method, template, query, body):
        operation = self._operation(method, template)
        parameters = [self._follow(each) for each in operation.get("parameters", ())]
        known = {each["name"]: each["schema"] for each in parameters if each["in"] == "query"}
        for name, value in query.items():
            assert name in known, f"{template} has no parameter {name}"
            self._check(known[name], int(value) if known[name]["type"] == "integer" else value)
        if "requestBody" in operation:
            self._check(operation["requestBody"]["content"][_JSON]["schema"], body)
        else:
            assert not body, f"{template} takes no body"

    def check_reply(self, method, template, status, data):
        if schema := self._reply_schema(method, template, status):
            self._check(schema, data)
        else:
            assert data == b"", f"a {status} of {template} has no body"

    def completed(self, method, template, status, data):
        """Add a blank for each required field that the stand-in has nothing to say about."""
        schema = self._reply_schema(method, template, status)
        return self._complete(schema, data) if schema else data

    def _operation(self, method, template):
        operation = self._paths.get(_unnamed(template), {}).get(method.lower())
        assert operation, f"GitHub has no {method} {template}"
        return operation

    def _reply_schema(self, method, template, status):
        replies = self._operation(method, template)["responses"]
        if str(status) not in replies:
            assert status in _ANYWHERE, f"{method} {template} never answers {status}"
            return {"$ref": "#/components/schemas/basic-error"}
        content = self._follow(replies[str(status)]).get("content")
        if not content and status >= 400:
            return {"$ref": "#/components/schemas/basic-error"}
        return content and content[_JSON]["schema"]

    def _follow(self, part):
        while "$ref" in part:
            part = functools.reduce(dict.get, part["$ref"].split("/")[1:], self._document)
        return part

    def _check(self, schema, value):
        whole = schema | {"components": self._document["components"]}
        validator = OAS30Validator(whole, format_checker=oas30_format_checker)
        for error in validator.iter_errors(value):
            raise AssertionError(f"{error.json_path}: {error.message[:300]}")
        self._check_names(schema, value)

    def _check_names(self, schema, value):
        """The descriptions allow fields that they do not name, and so would a misspelt one."""
        schema = self._branch(schema, value)
        if isinstance(value, list):
            for item in value:
                self._check_names(schema["items"], item)
        elif isinstance(value, dict) and "properties" in schema:
            for name, item in value.items():
                assert name in schema["properties"], f"GitHub has no field {name} there"
                self._check_names(schema["properties"][name], item)

    def _branch(self, schema, value):
        """Return the plain schema, among any alternatives, that this value is meant to have."""
        schema = self._follow(schema)
        if parts := schema.get("allOf"):
            parts = [self._branch(part, value) for part in parts]
            properties = {k: v for part in parts for k, v in part.get("properties", {}).items()}
            required = [name for part in parts for name in part.get("required", ())]
            return {"type": "object", "properties": properties, "required": required}
        choices = schema.get("oneOf") or schema.get("anyOf")
        if not choices or "properties" in schema:
            return schema

        def fit(choice):
            kind = {dict: "object", list: "array", str: "string"}.get(type(value))
            tags = choice.get("properties", {}).get("type", {}).get("enum", ())
            return choice.get("type") == kind, kind == "object" and value.get("type") in tags

        return max((self._branch(choice, value) for choice in choices), key=fit)

    def _complete(self, schema, value):
        schema = self._branch(schema, value)
        if isinstance(value, list):
            return [self._complete(schema["items"], item) for item in value]
        if not isinstance(value, dict):
            return value
        fields = schema.get("properties", {})
        blanks = {n: self._blank(fields[n]) for n in schema.get("required", ()) if n not in value}
        return blanks | {n: self._complete(fields.get(n, {}), item) for n, item in value.items()}

    def _blank(self, schema):
        schema = self._branch(schema, {})
        if schema.get("nullable"):
            return None
        if "enum" in schema:
            return schema["enum"][0]
        if schema.get("type", "object") == "object":
            return self._complete(schema, {})
        return _FORMATS.get(schema.get("format"), _BLANKS[schema["type"]])


def _unnamed(template):
    return re.sub(r"\{\w+\}", "{}", template)
