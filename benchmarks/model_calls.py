"""How many calls to a language model do 24 runs cost, and how many tokens?

The runs are those of `benchmarks.learning`. Learning finishes after each one, so no two share a call. The model is
the tests' scripted one, behind the real Anthropic SDK; it counts four bytes as a token, and does no thinking.

    uv run python -m benchmarks.model_calls
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from afterwit.llm.questions import Decision, Edit, Extracted, Mark, Reconciliation, Reflection
from benchmarks.families import Family, load_families
from benchmarks.harness import fresh_service
from benchmarks.learning import Mode, Trial
from tests.scripted_model import API_KEY, ScriptedModel

FAMILY, MEMORY_EVERY = "shop-support", 4


class Script:
    """Replies of the size and kind that a real model's have, since a memory in one leads to further calls."""

    def __init__(self, family: Family, memory_every: int) -> None:
        self._family = family
        self._memory_every = memory_every
        self._runs_with_a_user = count(1)

    def __call__(self, request: Any) -> dict[str, Any]:
        data = json.loads(request.user.removeprefix("<data>").removesuffix("</data>"))
        answer = {"Reflection": self._reflect, "Reconciliation": self._reconcile}[request.schema_title]
        return answer(data).model_dump()

    def _reflect(self, data: dict[str, Any]) -> Reflection:
        reply = Reflection(verdicts=[], marks=[], edits=[], memories=[])
        for run in data["runs"]:
            number = run["run"]
            if run["result"] == "success":
                given = [rule_id for skill in run.get("skills", ()) for rule_id in data["skills"][skill]]
                reply.marks += [Mark(run=number, rule_id=each, effect="helped") for each in given[:3]]
            else:
                reply.edits += self._edits(number, run["verifier"])
            if run["extract_memories"] and next(self._runs_with_a_user) % self._memory_every == 0:
                # The user's own words, since any others would be dropped as ungrounded.
                reply.memories.append(Extracted(content=run["task"], kind="fact", run=number))
        return reply

    def _edits(self, number: int, report: str) -> list[Edit]:
        rules = (
            f'Before finishing a {kind.name} task, check the rule about "{rule.key}".'
            for kind in self._family.kinds
            for rule in kind.rules
            if rule.is_in(report)
        )
        return [
            Edit(action="add", skill=None, rule_id=None, rule=rule, section="verification", run=number)
            for rule in rules
        ]

    @staticmethod
    def _reconcile(data: dict[str, Any]) -> Reconciliation:
        new = (each["memory"] for each in data["memories"] if each["new"])
        return Reconciliation(
            decisions=[Decision(action="add", other=None, text=None, memory=n) for n in new]
        )


def requests_by_mode(family: Family, memory_every: int = MEMORY_EVERY) -> Iterator[tuple[Mode, list[Any]]]:
    with (
        ScriptedModel() as model,
        fresh_service(AFTERWIT_ANTHROPIC_API_KEY=API_KEY, AFTERWIT_LLM_BASE_URL=model.url) as client,
    ):
        for mode in Mode:
            model.requests.clear()
            model.respond = Script(family, memory_every)
            Trial(client, family, mode).run()
            yield mode, list(model.requests)


def figures(requests: Sequence[Any]) -> list[int]:
    """Counted by the model, not by the service under test."""
    calls = Counter(request.schema_title for request in requests)
    return [
        len(requests),
        calls["Reflection"],
        calls["Reconciliation"],
        sum(request.input_tokens for request in requests),
        sum(request.cache_read_tokens for request in requests),
        sum(request.output_tokens for request in requests),
    ]


def main(
    family: Annotated[str, typer.Option(help="A file's name in tasks/.")] = FAMILY,
    memory_every: Annotated[
        int, typer.Option(min=1, help="One in this many users' runs yields a memory.")
    ] = MEMORY_EVERY,
) -> None:
    """Count the calls and tokens that learning from 24 runs takes."""
    families = {each.name: each for each in load_families()}
    if family not in families:
        raise typer.BadParameter(f"no family matches; there are {', '.join(families)}")
    table = Table("Mode", box=box.SIMPLE_HEAD)
    for heading in "Calls", "To reflect", "To reconcile", "Tokens in", "Of them cached", "Tokens out":
        table.add_column(heading, justify="right")
    for mode, requests in requests_by_mode(families[family], memory_every):
        table.add_row(mode, *(f"{figure:,}" for figure in figures(requests)))
    Console(width=120).print(table)


if __name__ == "__main__":
    typer.run(main)
