"""Answers a question from what an agent has learned."""

from afterwit.learning.excerpt import clip
from afterwit.learning.redaction import redact
from afterwit.llm.model import BudgetSpentError
from afterwit.llm.providers import ModelError
from afterwit.llm.questions import ASK
from afterwit.models import AskIn, AskOut, RecallRequest
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.errors import OverBudgetError, UnavailableError
from afterwit.service.recall import find

NO_EVIDENCE = "Nothing that has been learned bears on this question."
_MEMORIES = 12
_MAX_RULES = 100
_MAX_QUESTION = 20_000


def ask(core: Core, caller: Caller, request: AskIn) -> AskOut:
    question = redact(request.question)
    wanted = RecallRequest(scope=request.scope, query="", max_memories=_MEMORIES)
    found = find(core, caller, wanted, question)
    rules = [(shown.skill.name, each.rule) for shown in found.skills for each in shown.rules][:_MAX_RULES]
    evidence = [
        *([{"id": "profile", "text": found.profile}] if found.profile else []),
        *({"id": rule.id, "skill": name, "text": clip(rule.content, 1000)} for name, rule in rules),
        *(
            {"id": m.id, "said": f"{m.memories[0].valid_from:%Y-%m-%d %H:%M}", "text": m.content}
            for m in sorted(found.memories, key=lambda shown: shown.memories[0].valid_from, reverse=True)
        ),
    ]
    if not evidence:
        return AskOut(answer=NO_EVIDENCE, evidence=[])
    if core.model is None:
        raise UnavailableError("`ask` needs a language model, and none is set.")
    try:
        reply = core.model.ask(
            caller.tenant_id, ASK, {"question": clip(question, _MAX_QUESTION), "evidence": evidence}
        )
    except BudgetSpentError:
        raise OverBudgetError("The tenant's daily token budget is spent.") from None
    except ModelError as error:
        raise UnavailableError(f"The language model gave no answer: {error.reason}.") from None
    known = {item["id"] for item in evidence}
    return AskOut(
        answer=redact(reply.answer),
        evidence=[cited for cited in dict.fromkeys(reply.evidence) if cited in known],
    )
