"""Writes the REST, command-line and settings references from the code. `make docs` runs it."""

import json
from collections import defaultdict
from unittest.mock import Mock

import typer
from typer.core import TyperGroup

from afterwit.api.app import create_app
from afterwit.runtime.cli import app
from afterwit.runtime.settings import Settings
from tests.docs.pages import REPOSITORY

MARK = "<!-- `make docs` writes the rest of this page from the code. -->\n"


def openapi():
    unserved = create_app(
        Mock(), Mock(), max_request_bytes=0, mcp_allowed_hosts=(), tracer_provider=None, temporal_ui=None
    )
    return unserved.openapi()


def rest():
    schema, sections = openapi(), defaultdict(list)
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            scopes = [scope for way in operation.get("security", ()) for scope in way["HTTPBearer"]]
            takes = _takes(operation, schema["components"]["schemas"])
            sections[operation["tags"][0].capitalize()].append(
                (f"`{method.upper()} {path}`", ", ".join(scopes) or "none", operation["description"], takes)
            )
    return _sections(sections, ("Route", "Scope", "Does", "Takes"))


def _takes(operation, models):
    query = [each for each in operation.get("parameters", ()) if each["in"] == "query"]
    names = [_name(f"?{each['name']}", each["required"]) for each in query]
    if request := operation.get("requestBody"):
        body = request["content"]["application/json"]["schema"]
        [reference] = [
            each["$ref"] for each in (body, body.get("items", {}), *body.get("anyOf", ())) if "$ref" in each
        ]
        model = models[reference.rpartition("/")[2]]
        fields = ", ".join(_name(name, name in model.get("required", ())) for name in model["properties"])
        names.append(f"a list of objects with {fields}" if "items" in body else fields)
    return ", ".join(names)


def _name(name, is_required):
    return f"**`{name}`**" if is_required else f"`{name}`"


def command_line():
    """Typer's own generator gives each command some twenty lines; this gives it one."""
    sections = defaultdict(list)
    for name, command in typer.main.get_command(app).commands.items():
        title = f"`{name}`" if isinstance(command, TyperGroup) else "Commands"
        sections[title] += _command_rows(f"afterwit {name}", command)
    return _sections(sections, ("Command", "Does", "Options"))


def _command_rows(name, command):
    is_group = isinstance(command, TyperGroup)
    if not is_group or command.invoke_without_command:
        arguments = [_argument(each) for each in command.params if each.param_type_name == "argument"]
        options = [
            _name(each.opts[0], each.required) for each in command.params if each.param_type_name == "option"
        ]
        yield f"`{' '.join([name, *arguments])}`", command.help, ", ".join(options)
    for word, subcommand in command.commands.items() if is_group else ():
        yield from _command_rows(f"{name} {word}", subcommand)


def _argument(argument):
    name = (argument.metavar or argument.name).upper().strip("[]") + ("..." if argument.nargs != 1 else "")
    return name if argument.required else f"[{name}]"


def settings():
    schema = Settings.model_json_schema(by_alias=False, mode="serialization")
    rows = []
    for name, field in Settings.model_fields.items():
        shape = schema["properties"][name]
        values = schema["$defs"][shape["$ref"].rpartition("/")[2]] if "$ref" in shape else shape
        meaning = [field.description or ""]
        if choices := values.get("enum") or values.get("items", {}).get("enum"):
            meaning.append(f"Values: {', '.join(f'`{choice}`' for choice in choices)}.")
        if "maximum" in shape:
            meaning.append(f"At most {shape['maximum']:,}.")
        default = "see above" if field.default_factory else _default(shape["default"])
        rows.append((f"`{variable(name)}`", default, " ".join(meaning)))
    return "\n" + _table(("Variable", "Default", "Meaning"), rows)


def variable(name):
    alias = Settings.model_fields[name].validation_alias
    return alias if isinstance(alias, str) else f"AFTERWIT_{name.upper()}"


def _default(value):
    if isinstance(value, list):
        return ", ".join(map(_default, sorted(value)))
    return "" if value is None else f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _sections(sections, headers):
    return "".join(f"\n## {title}\n\n{_table(headers, rows)}" for title, rows in sections.items())


def _table(headers, rows):
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows)
    return "".join(f"| {' | '.join(row)} |\n" for row in (headers, ["---"] * len(headers), *cells))


REFERENCES = {"api.md": rest, "cli.md": command_line, "settings.md": settings}


def up_to_date(name):
    introduction, _ = (REPOSITORY / "docs" / name).read_text().split(MARK)
    return introduction + MARK + REFERENCES[name]()


if __name__ == "__main__":
    for page in REFERENCES:
        (REPOSITORY / "docs" / page).write_text(up_to_date(page))
