"""A user's profile: all of their preferences as one card."""

from collections import Counter
from collections.abc import Sequence, Set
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
from afterwit.store.database import Tx
from afterwit.store.memories import StoredMemory
from afterwit.store.records import Consultation, Profile
from afterwit.store.scopes import ScopeKey

_SEPARATOR = "; "
_MAX_CARD = 1400
_MAX_CONDENSED = 40_000


def rebuild_profile(
    core: Core, model: LanguageModel, tenant_id: str, scope: ScopeKey, compared: Sequence[str]
) -> Counter[str]:
    """The last step for memories that have been compared. It waits for the scope's other new preferences."""
    with core.database.autocommit(tenant_id) as tx:
        preferences = memories.current_preferences(tx, scope) if scope.user_id else []
        stored = scopes.profile(tx, scope)
    ids = sorted(memory.id for memory in preferences)
    is_due = (
        bool(scope.user_id)
        and (stored is None or ids != stored.memory_ids)
        and not any(memory.consultation == Consultation.waiting for memory in preferences)
    )
    card = _card(model, tenant_id, preferences) if is_due else None
    with core.database.transaction(tenant_id) as tx:
        if card is not None:
            scopes.advance_existing(tx, scope)
            if len(memories.with_ids(tx, ids)) < len(ids):
                # The card quotes one that has just been deleted. The next round builds another.
                return Counter()
            scopes.set_profile(tx, scope, Profile(card, ids, datetime.now(UTC)))
        consultations.finish(tx, compared)
    return +Counter(profiles_built=card is not None)


def read_profile(core: Core, caller: Caller, agent_id: str, user_id: str) -> UserProfile:
    """Where no model has built a card or is about to, it is the user's preferences word for word."""
    scope = ScopeKey(agent_id, user_id)
    with core.database.autocommit(caller.tenant_id) as tx:
        profile, preferences = scopes.profile(tx, scope), memories.current_preferences(tx, scope)
        newest = preferences or memories.page(tx, agent_id, user_id=user_id, limit=1)
    if not newest:
        raise NotFoundError("This user has no memory, and so no profile.")
    if profile and profile.memory_ids == sorted(memory.id for memory in preferences):
        return UserProfile(card=profile.card, updated_at=profile.built_at, stale=False)
    if core.model and any(each.consultation not in (None, Consultation.done) for each in preferences):
        return UserProfile(
            card="", updated_at=profile.built_at if profile else newest[0].valid_from, stale=True
        )
    return UserProfile(
        card=_SEPARATOR.join(_texts(preferences)), updated_at=newest[0].valid_from, stale=False
    )


def drop_from_profile(core: Core, tx: Tx, scope: ScopeKey, deleted_ids: Set[str]) -> None:
    """Under the scope's lock. A card that was built from one of them goes, and the model is asked for another."""
    profile = scopes.profile(tx, scope)
    if profile is None or deleted_ids.isdisjoint(profile.memory_ids):
        return
    scopes.set_profile(tx, scope, None)
    if core.model:
        preferences = memories.current_preferences(tx, scope)
        settled = [each.id for each in preferences if each.consultation in (None, Consultation.done)]
        consultations.mark(tx, settled[:1], Consultation.compared)


def _texts(preferences: Sequence[StoredMemory]) -> list[str]:
    return [" ".join(memory.content.split()) for memory in preferences]


def _card(model: LanguageModel, tenant_id: str, preferences: Sequence[StoredMemory]) -> str | None:
    """The user's own words if they fit, so that most profiles cost no call and lose nothing."""
    texts = _texts(preferences)
    verbatim = _SEPARATOR.join(texts)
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
