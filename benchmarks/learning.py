"""Does an agent learn hidden rules from its checker's messages, with no language model?

A scripted agent keeps a rule only if recall gave it the rule's key words. It does 24 tasks, six of each of
four kinds. After 8 and after 24, it recalls for 16 unseen tasks, which are worded differently.

    uv run python -m benchmarks.learning --split tuning --verbose
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import count, product
from random import Random
from statistics import mean
from typing import Annotated, NamedTuple

import httpx
import typer
from rich import box
from rich.console import Console
from rich.table import Table

from afterwit.models import EpisodeIn, Message, Outcome, RecallRequest, RecallResponse, Scope, Verification
from benchmarks.families import Family, Kind, Rule, Split, load_families
from benchmarks.harness import WaitForLearning, fresh_service, wait_for_learning

EARLY_RUNS = 8
UNRELATED_QUERIES = (
    "What is the tallest mountain in South America?",
    "Give me a sourdough recipe that needs no starter",
    "Explain how a violin bow makes sound",
    "Write a limerick about a lighthouse keeper's cat",
    "Please check my proof that there are infinitely many primes",
    "hi, how are you today?",
)


class Mode(StrEnum):
    no_user = "no_user"
    one_user = "one_user"
    many_users = "many_users"
    """A new user for every run and every unseen task."""


@dataclass(frozen=True)
class Probe:
    """What recall served for one unseen task."""

    task: str
    instructions: str
    own_rules: list[Rule]
    other_rules: list[Rule]

    @property
    def missing(self) -> list[Rule]:
        return [rule for rule in self.own_rules if not rule.is_in(self.instructions)]

    @property
    def stray(self) -> list[Rule]:
        return [rule for rule in self.other_rules if rule.is_in(self.instructions)]


@dataclass(frozen=True)
class Result:
    family: Family
    mode: Mode
    early: list[Probe]
    final: list[Probe]
    unrelated: dict[str, str]
    """The instructions served for each unrelated query."""


class Trial:
    """One family in one mode, on an agent of its own."""

    def __init__(
        self, client: httpx.Client, family: Family, mode: Mode, wait: WaitForLearning = wait_for_learning
    ) -> None:
        self._client = client
        self._wait = wait
        self._family = family
        self._mode = mode
        self._agent_id = f"{family.name}.{mode}"
        self._random = Random(family.name)
        self._user_numbers = count(1)

    def run(self) -> Result:
        kinds = self._family.kinds
        runs = [(kind, kind.training[turn]) for turn in range(len(kinds[0].training)) for kind in kinds]
        self._train(runs[:EARLY_RUNS])
        early = list(self._probe())
        self._train(runs[EARLY_RUNS:])
        unrelated = {query: self._recall(self._scope(), query).instructions for query in UNRELATED_QUERIES}
        return Result(self._family, self._mode, early, list(self._probe()), unrelated)

    def _train(self, runs: Iterable[tuple[Kind, str]]) -> None:
        for kind, wording in runs:
            episode = self._attempt(kind, wording).model_dump(mode="json", exclude_unset=True)
            self._client.post("/v1/episodes", json=episode)
            self._wait(self._client, self._agent_id)

    def _attempt(self, kind: Kind, wording: str) -> EpisodeIn:
        scope, details = self._scope(), self._family.draw_details(self._random)
        task = wording.format(**details)
        recalled = self._recall(scope, task)
        broken = [rule for rule in kind.rules if not rule.is_in(recalled.instructions)]
        # Its own generator, so that later tasks do not depend on what was learned.
        report = self._family.checker.report(kind, broken, details, Random(task))
        return EpisodeIn(
            scope=scope,
            recall_id=recalled.recall_id,
            task=task,
            messages=[
                Message(role="user", content=task),
                Message(role="assistant", content=kind.reply.format(**details)),
            ],
            outcome=Outcome.failure if broken else Outcome.success,
            verification=Verification(passed=not broken, details=report or None),
        )

    def _probe(self) -> Iterator[Probe]:
        for kind in self._family.kinds:
            for wording in kind.unseen:
                task = wording.format(**self._family.draw_details(self._random))
                instructions = self._recall(self._scope(), task).instructions
                yield Probe(task, instructions, kind.rules, self._family.rules_outside(kind))

    def _recall(self, scope: Scope, query: str) -> RecallResponse:
        request = RecallRequest(scope=scope, query=query).model_dump(mode="json", exclude_unset=True)
        return RecallResponse.model_validate(self._client.post("/v1/recall", json=request).json())

    def _scope(self) -> Scope:
        users = {Mode.one_user: "user-0", Mode.many_users: f"user-{next(self._user_numbers)}"}
        return Scope(agent_id=self._agent_id, user_id=users.get(self._mode))


class Shares(NamedTuple):
    complete_early: float
    """Of the unseen tasks, those that get all their rules."""
    complete: float
    stray: float
    """Of the other kinds' rules, those served."""
    stray_among_served: float
    unrelated_answered: float


def shares(results: Sequence[Result]) -> Shares:
    early = [probe for result in results for probe in result.early]
    final = [probe for result in results for probe in result.final]
    stray = sum(len(probe.stray) for probe in final)
    own = sum(len(probe.own_rules) - len(probe.missing) for probe in final)
    return Shares(
        mean(not probe.missing for probe in early),
        mean(not probe.missing for probe in final),
        stray / sum(len(probe.other_rules) for probe in final),
        stray / max(1, stray + own),
        mean(bool(served) for result in results for served in result.unrelated.values()),
    )


def figures(results: Sequence[Result]) -> list[str]:
    return [f"{share:.1%}" for share in shares(results)]


def summary(results: Sequence[Result]) -> Table:
    table = Table("Family", "Mode", box=box.SIMPLE_HEAD)
    for heading in (
        "All rules\nafter 8",
        "All rules\nafter 24",
        "Other kinds'\nrules served",
        "Their share of\nrules served",
        "Unrelated\nanswered",
    ):
        table.add_column(heading, justify="right")
    for result in results:
        table.add_row(result.family.name, result.mode, *figures([result]))
    table.add_section()
    for split in Split:
        if group := [result for result in results if result.family.split is split]:
            table.add_row(f"all {split}", "", *figures(group))
    for mode in Mode:
        if group := [result for result in results if result.mode is mode]:
            table.add_row("all", mode, *figures(group))
    table.add_row("overall", "", *figures(results), style="bold")
    return table


def misses(result: Result) -> Iterator[str]:
    """Each wrong recall after the last run, with what it served."""
    title = f"=== {result.family.name}, {result.mode}"
    for probe in result.final:
        if probe.missing or probe.stray:
            missing, stray = ([rule.key for rule in rules] for rules in (probe.missing, probe.stray))
            yield f"{title}: {probe.task}\nMissing: {missing}\nOther kinds': {stray}\n{probe.instructions}\n"
    for query, instructions in result.unrelated.items():
        if instructions:
            yield f"{title}, unrelated: {query}\n{instructions}\n"


def main(
    split: Annotated[Split | None, typer.Option(help="Only this split.")] = None,
    family: Annotated[str | None, typer.Option(help="Only this family: a file's name in tasks/.")] = None,
    mode: Annotated[Mode | None, typer.Option(help="Only this mode.")] = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Print each miss with what was served.")] = False,
) -> None:
    """Measure how well an agent learns hidden rules from its checker, with no language model."""
    known = load_families()
    families = [each for each in known if split in (None, each.split) and family in (None, each.name)]
    if not families:
        choices = ", ".join(f"{each.name} ({each.split})" for each in known)
        raise typer.BadParameter(f"no family matches; there are {choices}")
    results = []
    with fresh_service() as client:
        for each_family, each_mode in product(families, [mode] if mode else Mode):
            typer.echo(f"Running {each_family.name}, {each_mode}", err=True)
            results.append(Trial(client, each_family, each_mode).run())
            if verbose:
                for miss in misses(results[-1]):
                    typer.echo(miss)
    Console(width=120).print(summary(results))


if __name__ == "__main__":
    typer.run(main)
