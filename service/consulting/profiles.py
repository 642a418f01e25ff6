"""A user's profile: all of their preferences as one card."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from afterwit.learning.grounding import adds_nothing
from afterwit.learning.redaction import redact
from afterwit.llm.model import LanguageModel
from afterwit.llm.providers import BadReplyError
from afterwit.llm.questions import PROFILE
from afterwit.models import UserProfile
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.errors import NotFoundError
from afterwit.store import consultations, memories, scopes
from afterwit.store.memories import StoredMemory
from afterwit.store.records import Consultation, Profile
from afterwit.store.scopes import ScopeKey

_MAX_CARD = 1400
_MAX_CONDENSED = 40_000


def rebuild_profile(
    core: Core, model: LanguageModel, tenant_id: str, scope: ScopeKey, compared: Sequence[str]
) -> Counter[str]:
    """The last step for memories that have been compared. It waits for the scope's other new preferences."""
    with core.database.autocommit(tenant_id) as tx:
        preferences = memories.current_preferences(tx, scope) if scope.user_id else []
        held = scopes.profile(tx, scope)
    ids = sorted(memory.id for memory in preferences)
    is_due = (
        bool(scope.user_id)
        and (held is None or ids != held.memory_ids)
        and not any(memory.consultation == Consultation.waiting for memory in preferences)
    )
    card = _card(model, tenant_id, preferences) if is_due else None
    with core.database.transaction(tenant_id) as tx:
        if card is not None:
            scopes.set_profile(tx, scope, Profile(card, ids, datetime.now(UTC)))
        consultations.finish(tx, compared)
    return +Counter(profiles_built=card is not None)


def read_profile(core: Core, caller: Caller, agent_id: str, user_id: str) -> UserProfile:
    scope = ScopeKey(agent_id, user_id)
    with core.database.autocommit(caller.tenant_id) as tx:
        profile, preferences = scopes.profile(tx, scope), memories.current_preferences(tx, scope)
    if profile is None:
        raise NotFoundError("This user has no profile.")
    is_stale = profile.memory_ids != sorted(memory.id for memory in preferences)
    return UserProfile(card="" if is_stale else profile.card, updated_at=profile.built_at, stale=is_stale)


def _card(model: LanguageModel, tenant_id: str, preferences: Sequence[StoredMemory]) -> str | None:
    """The user's own words if they fit, so that most profiles cost no call and lose nothing."""
    texts = [" ".join(memory.content.split()) for memory in preferences]
    verbatim = "; ".join(texts)
    if len(verbatim) <= _MAX_CARD:
        return verbatim
    if len(verbatim) > _MAX_CONDENSED:
        return None
    card = " ".join(
        redact(
            model.ask(tenant_id, PROFILE, {"max_characters": _MAX_CARD - 200, "preferences": texts}).card
        ).split()
    )
    if len(card) > _MAX_CARD or not adds_nothing(card, texts):
        raise BadReplyError("the profile is too long, or says what no preference does")
    return card
