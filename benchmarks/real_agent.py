"""Does a real model get better at its job, and for how many prompt tokens?

It answers help-desk tickets of four kinds, each with three house rules that only the checker knows. After 24 training
runs it answers 16 unseen tickets: with no learning, with every checker message pasted into its prompt, and with
what Afterwit recalls. Afterwit itself learns with no language model.

    uv run python -m benchmarks.real_agent smollm2 --base-url http://127.0.0.1:8000/v1
    LIVE_API_KEY=... uv run python -m benchmarks.real_agent claude-sonnet-5-6
"""

import os
import tomllib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Annotated, Protocol

import httpx
import typer
from pydantic import BaseModel

from afterwit.llm.providers import (
    AnthropicProvider,
    BadReplyError,
    OpenAICompatibleProvider,
    Prompt,
    Provider,
)
from afterwit.runtime.demo.spending import Spending
from benchmarks.families import Family, Kind
from benchmarks.harness import fresh_service, wait_for_learning

ROLE = "You work at a company's IT help desk. Answer the employee's ticket in at most three short sentences."
AGENT = "help-desk"
PATIENCE_SECONDS = 600


class Answer(BaseModel):
    reply: str


@dataclass(frozen=True)
class Run:
    task: str
    reply: str
    rules_kept: int
    report: str
    """The checker's messages; empty if it passed."""
    prompt_tokens: int


class Teacher(Protocol):
    def instructions(self, task: str) -> str: ...

    def learn(self, run: Run) -> None: ...


@dataclass
class Pasting:
    reports: list[str] = field(default_factory=list)

    def instructions(self, task: str) -> str:
        heading = "The checker's messages about earlier replies:"
        return "\n".join([heading, *self.reports]) if self.reports else ""

    def learn(self, run: Run) -> None:
        if run.report:
            self.reports.append(run.report)


@dataclass
class Recalling:
    client: httpx.Client
    recall_id: str | None = None

    def instructions(self, task: str) -> str:
        recalled = self.client.post("/v1/recall", json={"scope": {"agent_id": AGENT}, "query": task}).json()
        self.recall_id = recalled["recall_id"]
        return str(recalled["instructions"])

    def learn(self, run: Run) -> None:
        episode = {
            "scope": {"agent_id": AGENT},
            "recall_id": self.recall_id,
            "task": run.task,
            "messages": [{"role": "user", "content": run.task}, {"role": "assistant", "content": run.reply}],
            "verification": {"passed": not run.report, "details": run.report or None},
        }
        self.client.post("/v1/episodes", json=episode)
        wait_for_learning(self.client, AGENT)


@dataclass(frozen=True)
class Desk:
    provider: Provider
    max_tokens: int
    family: Family

    def train(self, teacher: Teacher) -> Teacher:
        for turn in range(len(self.family.kinds[0].training)):
            for kind in self.family.kinds:
                teacher.learn(self._attempt(teacher, kind, kind.training[turn]))
        return teacher

    def examine(self, teacher: Teacher) -> list[Run]:
        return [self._attempt(teacher, kind, each) for kind in self.family.kinds for each in kind.unseen]

    def _attempt(self, teacher: Teacher, kind: Kind, wording: str) -> Run:
        random = Random(wording)  # So that every arm gets the same tickets.
        details, spent = self.family.draw_details(random), Spending()
        task = wording.format(**details)
        prompt = Prompt(f"{ROLE}\n\n{teacher.instructions(task)}".strip(), task)
        try:
            reply = self.provider.complete(prompt, Answer, max_tokens=self.max_tokens, meter=spent).reply
        except BadReplyError:  # Such as one that never ends. It keeps no rule.
            reply = ""
        broken = [rule for rule in kind.rules if not rule.is_in(reply)]
        typer.echo(f"{len(broken)} broken: {task} -> {reply!r}", err=True)
        report = self.family.checker.report(kind, broken, details, random)
        return Run(task, reply, len(kind.rules) - len(broken), report, spent.input_tokens // spent.calls)


def help_desk() -> Family:
    text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    return Family(name=AGENT, **tomllib.loads(text))


def arms(desk: Desk, client: httpx.Client) -> Iterator[tuple[str, list[Run]]]:
    yield "No learning", desk.examine(Pasting())  # With nothing to paste.
    yield "Afterwit", desk.examine(desk.train(Recalling(client)))
    yield "Every message pasted", desk.examine(desk.train(Pasting()))


def main(
    model: str,
    base_url: Annotated[str | None, typer.Option(help="An OpenAI-compatible server. Unset, Claude.")] = None,
    api_key: Annotated[str | None, typer.Option(envvar="LIVE_API_KEY", show_default=False)] = None,
    max_tokens: Annotated[int, typer.Option(help="For a reply, with any thinking.")] = 1000,
) -> None:
    """Compare no learning, pasting every checker message, and Afterwit."""
    for name in [name for name in os.environ if name.startswith("ANTHROPIC_")]:
        del os.environ[name]  # Only a key that was given for this run may be spent.
    provider: Provider
    if base_url:
        greedy = {"temperature": 0}
        provider = OpenAICompatibleProvider(base_url, model, api_key, "json_schema", greedy, PATIENCE_SECONDS)
    elif api_key:
        provider = AnthropicProvider(api_key, model, None, "low", PATIENCE_SECONDS)
    else:
        raise typer.BadParameter("give --base-url, or Claude's key in LIVE_API_KEY")
    desk = Desk(provider, max_tokens, help_desk())
    rules = sum(len(kind.rules) * len(kind.unseen) for kind in desk.family.kinds)
    with closing(provider), fresh_service() as client:
        for arm, runs in arms(desk, client):
            typer.echo(
                f"{arm}: {sum(not run.report for run in runs)} of {len(runs)} passed, "
                f"{sum(run.rules_kept for run in runs)} of {rules} rules kept, "
                f"{sum(run.prompt_tokens for run in runs) / len(runs):.0f} prompt tokens a ticket"
            )


if __name__ == "__main__":
    typer.run(main)
