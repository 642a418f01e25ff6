"""A stand-in model that is sometimes rate-limited, overloaded, incoherent or silent."""

import json
from collections import Counter
from random import Random
from typing import Any

from afterwit.llm.questions import Decision, Extracted, Reconciliation, Reflection
from tests.scripted_model import Body, Hang, Status

TIMEOUT_SECONDS = 3
_SHARE_OF_EACH_FAULT = 0.03
_FAULTS = {
    "429": Status(429, retry_after=1),
    "529": Status(529),
    "broken JSON": '{"memories": [{"content": "Parcel',
    "a proxy's page": Body(),
    "an empty reply": "",
    "no reply": Hang(),
}


class FaultyScript:
    """When it works, each run's task becomes a memory, and no memory is merged with another."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self.is_faulty = True
        self.faults: Counter[str] = Counter()

    def __call__(self, request: Any) -> object:
        if self.is_faulty and self._random.random() < _SHARE_OF_EACH_FAULT * len(_FAULTS):
            fault = self._random.choice(list(_FAULTS))
            self.faults[fault] += 1
            return _FAULTS[fault]
        if request.is_probe:
            return ""
        data = json.loads(request.user.removeprefix("<data>").removesuffix("</data>"))
        answer = {"Reflection": _reflect, "Reconciliation": _reconcile}[request.schema_title]
        return answer(data).model_dump()


def _reflect(data: dict[str, Any]) -> Reflection:
    memories = [Extracted(content=run["task"], kind="fact", run=run["run"]) for run in data["runs"]]
    return Reflection(verdicts=[], marks=[], edits=[], memories=memories)


def _reconcile(data: dict[str, Any]) -> Reconciliation:
    new = (each["memory"] for each in data["memories"] if each["new"])
    return Reconciliation(decisions=[Decision(action="add", other=None, text=None, memory=n) for n in new])
