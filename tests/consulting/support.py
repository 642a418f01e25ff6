"""A scripted model that answers by the question asked, and the replies that tests give it."""

import json
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.api.support import dialogue
from tests.scripted_model import API_KEY, ScriptedModel
from tests.server import eventually, serving


class Model(ScriptedModel):
    """Set a purpose, such as `reflect` or `probe`, to a reply, or to a function of the prompt's data."""

    def __init__(self):
        super().__init__(self._respond)
        self.reset()

    def reset(self):
        self.reflect, self.reconcile, self.probe = reflection(), deciding(), ""
        self.profile = self.ask = self.evolve = self.score = _unexpected

    def shown(self, question):
        """The data of each call so far that asked this question."""
        return [data_of(call) for call in self.calls if _question(call) == question]

    def _respond(self, request):
        reply = getattr(self, _question(request))
        return reply(data_of(request)) if callable(reply) else reply


def _question(request):
    titles = {"Reflection": "reflect", "Reconciliation": "reconcile", "Card": "profile", "Answer": "ask"}
    titles |= {"Revisions": "evolve", "Scores": "score"}
    return "probe" if request.is_probe else titles[request.schema_title]


def _unexpected(data):
    raise AssertionError(f"an unexpected call about {data}")


def data_of(request):
    return json.loads(request.user.removeprefix("<data>").removesuffix("</data>"))


def one_after_another(*replies):
    """Gives each reply once, and then repeats the last."""
    waiting = list(replies)

    def reply(data):
        turn = waiting.pop(0) if len(waiting) > 1 else waiting[0]
        return turn(data) if callable(turn) else turn

    return reply


def reflection(**lists):
    return {"verdicts": [], "marks": [], "edits": [], "memories": []} | lists


def edit(rule, run=1, **fields):
    return {
        "action": "add",
        "skill": None,
        "rule_id": None,
        "rule": rule,
        "section": "steps",
        "run": run,
    } | fields


def memory(content, run=1, kind="fact"):
    return {"content": content, "kind": kind, "run": run}


def noting_each_task(data):
    """Extracts each run's task as a memory."""
    return reflection(memories=[memory(run["task"], run["run"]) for run in data["runs"]])


def deciding(action="add", about=(), text=None):
    """Gives `action` for a new memory and the oldest other one, if both have one of the words in `about`."""

    def reply(data):
        related = [each["memory"] for each in data["memories"] if any(word in each["text"] for word in about)]
        decisions = []
        for number in (each["memory"] for each in data["memories"] if each["new"]):
            other = next((other for other in related if other != number and number in related), None)
            decisions.append(decision(number, action, other, text) if other else decision(number, "add"))
        return {"decisions": decisions}

    return reply


def decision(number, action, other=None, text=None):
    return {"action": action, "other": other, "text": text, "memory": number}


def chat(tenant, said, user="ines", **fields):
    """Records a run that went well, in which the user said something."""
    return tenant.record(user=user, **{"messages": dialogue(said, "Noted."), "outcome": "success"} | fields)


def fail(tenant, task, user=None, **fields):
    """Records a failed run from which nothing can be learned without a model."""
    return tenant.record(task, user, **{"messages": dialogue(task, "Done."), "outcome": "failure"} | fields)


def record_together(tenant, *runs):
    """Records the runs of (user, what they said) in one request, so that they are learned from together."""
    batch = [
        {"scope": {"user_id": user}, "messages": dialogue(said, "Noted."), "outcome": "success"}
        for user, said in runs
    ]
    return tenant.post("/v1/episodes:batch", batch)["episode_ids"]


def history(tenant, user="ines"):
    """Every memory, current or not, in the order in which they were said."""
    return sorted(
        tenant.get("/v1/memories", user_id=user, include_history=True), key=lambda m: m["valid_from"]
    )


def hurry(tenant, until):
    """Skips each back-off until the check holds."""

    def check():
        if tenant.runtime()["waiting_for"]:
            tenant.post("/v1/agents/default/reflect")
        return until()

    tenant.post("/v1/agents/default/reflect")

    return eventually(check)


def catch_up(tenant):
    hurry(tenant, lambda: tenant.runtime()["mode"] == "caught_up")
    return tenant.runtime()


def reason_for_waiting(tenant):
    tenant.post("/v1/agents/default/reflect")
    return eventually(lambda: tenant.runtime()["waiting_for"])


def settings_for(model):
    return {"ANTHROPIC_API_KEY": API_KEY, "AFTERWIT_LLM_BASE_URL": model.url}


@contextmanager
def own_server(**environment):
    with tempfile.TemporaryDirectory(prefix="afterwit-") as folder:
        Path(folder).chmod(0o711)
        with serving(Path(folder, "home"), **environment) as running:
            yield running
