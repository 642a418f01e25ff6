"""The demo, step by step."""

import asyncio
import secrets
import shlex
import sys
from contextlib import suppress
from dataclasses import replace

from afterwit.api.console.links import link
from afterwit.gateway import GatewayClient
from afterwit.runtime.demo import desk
from afterwit.runtime.demo.agent import Agent, ModelAgent, ScriptedAgent
from afterwit.runtime.demo.loop import Loop
from afterwit.runtime.demo.screen import Screen
from afterwit.runtime.demo.spending import spent_between
from afterwit.runtime.language_model import choose_provider
from afterwit.runtime.serve import Service, running
from afterwit.runtime.settings import Settings, load_settings


def run_demo() -> None:
    """Start the service and show an agent learning. At a terminal, stay up until Ctrl-C."""
    screen, settings = Screen(), load_settings().model_copy(update={"log_level": "warning"})
    provider = choose_provider(settings)
    agent = ModelAgent(provider, settings.llm_max_tokens) if provider else ScriptedAgent()
    agent_id = f"demo-{secrets.token_hex(3)}"  # A new agent, so that "before" is true on a second run too.
    screen.heading("Afterwit demo: a support agent learns house rules that nobody told it")
    screen.say(agent.description)
    screen.say("The checker, the API, Postgres and Temporal are real. Starting them...")
    with running(settings, host="127.0.0.1", port=0) as service:
        workflow_id = asyncio.run(_tour(screen, service, settings, agent, agent_id))
        if sys.stdin.isatty() and sys.stdout.isatty():
            with suppress(KeyboardInterrupt):
                _invite(screen, service, agent_id, workflow_id)
                service.api.result()
        else:  # A link would lead nowhere, since the service stops now.
            screen.heading(f"To see what {agent_id} learned in the console")
            screen.to_copy({"Start the service, and open the link that it prints": "uv run afterwit serve"})


async def _tour(screen: Screen, service: Service, settings: Settings, agent: Agent, agent_id: str) -> str:
    """Returns the id of the workflow that did the learning."""
    async with GatewayClient(service.url, service.api_key) as client:
        has_model = isinstance(agent, ModelAgent)
        # A local model may take a round's calls one after another: for each ticket, to reflect and to reconcile.
        model_seconds = 2 * len(desk.TRAINING_ROUNDS[0]) * settings.llm_timeout_seconds if has_model else 0
        loop = Loop(client, agent, agent_id, model_seconds)
        earlier = await loop.usage()
        await _show_learning(screen, loop)
        await _show_correction(screen, loop)
        if isinstance(agent, ModelAgent):
            screen.heading("6. What this run spent")
            learning = spent_between(earlier, await loop.usage())
            screen.spending(agent.model, {"The agent": agent.spent, "Learning": learning})
        return (await loop.runtime()).workflow_id


async def _show_learning(screen: Screen, loop: Loop) -> None:
    screen.heading("1. Before learning")
    before = [await loop.examine(ticket) for ticket in desk.UNSEEN]
    screen.exchange(before[0])

    screen.heading("2. It works on other tickets, and records each run")
    screen.say("A lesson is shared once two customers' runs have taught it.", style="dim")
    for number, tickets in enumerate(desk.TRAINING_ROUNDS, start=1):
        screen.score(f"Round {number}", [await loop.work(ticket) for ticket in tickets])
        await loop.learn()

    screen.heading("3. What it learned")
    screen.skills(await loop.skills())

    screen.heading("4. After learning")
    after = [await loop.examine(ticket) for ticket in desk.UNSEEN]
    screen.exchange(after[0])
    screen.comparison(before, after)


async def _show_correction(screen: Screen, loop: Loop) -> None:
    screen.heading("5. A correction is recalled for its own customer only")
    await loop.correct(await loop.work(desk.CORRECTED), desk.CORRECTION)
    screen.say(f'{desk.CORRECTED.customer} corrects a reply: "{desk.CORRECTION}" Then:')
    await loop.learn()
    for customer in (desk.CORRECTED.customer, desk.OTHER_CUSTOMER):
        screen.exchange(await loop.examine(replace(desk.CORRECTED, customer=customer, text=desk.FOLLOW_UP)))


def _invite(screen: Screen, service: Service, agent_id: str, workflow_id: str) -> None:
    links = {
        "See what it learned in the console (the link signs you in)": service.console_link(
            link("overview", agent=agent_id)
        ),
        "API docs": f"{service.url}/docs",
    }
    if service.temporal_ui:
        links["This agent's workflow in Temporal"] = service.temporal_ui.workflow(workflow_id)
    commands = {
        "In another terminal, recall for a task": ["recall", "My order never came"],
        "List its skills": ["skills"],
        "See how its learning stands": ["status"],
    }
    screen.heading("Afterwit is still running. Ctrl-C stops it.")
    screen.to_copy(links)
    screen.to_copy(
        {
            label: shlex.join(["uv", "run", "afterwit", *arguments, "--agent", agent_id])
            for label, arguments in commands.items()
        }
    )
