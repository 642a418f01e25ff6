"""Every command, route and setting that the manual names exists, whether or not a test can run it."""

import importlib.util
import re
import shlex

import pytest
import typer
from typer._click.exceptions import BadParameter, NoArgsIsHelpError, UsageError
from typer.core import TyperGroup

from afterwit.runtime.cli import app
from afterwit.runtime.settings import Settings
from tests.docs.pages import PAGES, REPOSITORY
from tests.docs.references import openapi, variable

CLI = typer.main.get_command(app)
# Up to where the shell, not the command, reads on.
COMMAND = re.compile(
    r"""(?:^|(?<=[ (]))(?<!http )afterwit ((?:"[^"]*"|'[^']*'|<\([^)]*\)|[^#|&;>)\n])+)""", re.M
)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def parse(command, words):
    context = command.make_context(command.name, words)
    if isinstance(command, TyperGroup) and (rest := [*context._protected_args, *context.args]):
        parse(*command.resolve_command(context, rest)[1:])


def refused(texts, *, whole):
    """Prose may name a command without its arguments, or with placeholders; a block must give them."""
    allowed = (typer.Exit,) if whole else (typer.Exit, BadParameter, NoArgsIsHelpError)
    for line in (line for text in texts for line in COMMAND.findall(text.replace("\\\n", " "))):
        try:
            parse(CLI, shlex.split(re.sub(r"<\(.*\)", "pipe", line)))
        except allowed:
            pass
        except UsageError as error:
            yield f"{line.strip()}: {error.format_message()}"


def shell_of(page):
    return [block.text for block in page.blocks if block.language == "sh"]


def mentions(page, pattern):
    return {found for text in page.code_spans + shell_of(page) for found in re.findall(pattern, text)}


@each_page
def test_commands_parse(page):
    spans = [span for span in page.code_spans if re.match(r"(uv run )?afterwit [a-z-]", span)]

    assert [*refused(shell_of(page), whole=True), *refused(spans, whole=False)] == []


@pytest.mark.parametrize("command", ["skills unlearn", "serve --prot 1", "recall", "backfill schedule pause"])
def test_a_wrong_command_is_noticed(command):
    assert len(list(refused([f"docker compose exec api afterwit {command}  # why"], whole=True))) == 1


@each_page
def test_make_targets_and_modules_exist(page):
    targets = re.findall(r"^([\w-]+):", (REPOSITORY / "Makefile").read_text(), re.M)
    modules = mentions(page, r"python -m ((?:benchmarks|tests)\.[a-z_.]+)")

    assert mentions(page, r"(?m)^make ([\w-]+)") <= set(targets)
    assert [module for module in modules if not importlib.util.find_spec(module)] == []


def test_settings_exist():
    of_compose = re.findall(r"AFTERWIT_\w+", (REPOSITORY / ".env.example").read_text())
    known = {*map(variable, Settings.model_fields), *of_compose, "AFTERWIT_URL", "AFTERWIT_API_KEY"}

    assert {name for page in PAGES for name in mentions(page, r"AFTERWIT_\w+[A-Z]\b")} - known == set()


def test_routes_exist():
    def shape(route):
        return re.sub(r"(/\{\w+\})+", "/{}", route)

    paths = openapi()["paths"]
    known = {shape(f"{method.upper()} {path}") for path in paths for method in paths[path]}
    named = {route for page in PAGES for route in mentions(page, r"^[A-Z]+ /v1/[^?\s]+")}

    assert {route for route in named if shape(route) not in known} == set()
