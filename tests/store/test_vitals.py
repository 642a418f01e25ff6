from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from sqlalchemy import update

from afterwit.models import EpisodeIn, FeedbackIn, Lane
from afterwit.service import episodes as recording
from afterwit.service.access import Caller
from afterwit.service.policy import Policy
from afterwit.service.retention import apply_retention
from afterwit.service.vitals import read_vitals
from afterwit.store import agents, usage
from afterwit.store.database import Database
from afterwit.store.migrations import migrate
from afterwit.store.records import Stage
from afterwit.store.tables import episodes

RUN = EpisodeIn(scope={"agent_id": "default"}, task="Say hello")


def test_vitals_add_up_all_tenants_and_time_a_run_from_when_it_last_began_to_wait(services, url):
    migrate(url)
    core = replace(services.core, database=Database(url, pool_size=1))
    now = datetime.now(UTC)
    last_week = dict.fromkeys(("created_at", "queued_at"), now - timedelta(days=7))
    for caller in (Caller("amber", "test"), Caller("birch", "test")):
        rated, _ = recording.record(core, caller, [RUN, RUN], Lane.live)
        with core.database.transaction(caller.tenant_id) as tx:
            tx.connection.execute(update(episodes).values(stage=Stage.set_aside, **last_week))
            usage.add(tx, now.date(), "reflect", calls=1, input_tokens=100, output_tokens=10)
            agents.note_failure(tx, "default", "a step failed")
        recording.give_feedback(core, caller, FeedbackIn(episode_id=rated.episode_id, score=1))

    vitals = read_vitals(core)
    core.database.close()

    assert (vitals.backlog["live"], vitals.backlog["backfill"]) == (2, 0)
    assert 0 < vitals.lag_seconds["live"] < timedelta(days=1).total_seconds()
    assert (vitals.failures["runs_set_aside"], vitals.failures["agents_failed_recently"]) == (2, 2)
    assert [(each.purpose, each.input_tokens) for each in vitals.spent_today] == [("reflect", 200)]


def test_vitals_say_how_long_the_oldest_text_has_outstayed_its_retention(services, url):
    migrate(url)
    core, now = replace(services.core, database=Database(url, pool_size=1)), datetime.now(UTC)

    def days_overdue(**policy):
        return round(read_vitals(replace(core, policy=Policy(**policy))).overdue_seconds / 86_400)

    with closing(core.database):
        assert days_overdue() == 0
        recording.record(core, Caller("amber", "test"), [RUN], Lane.live)
        with core.database.transaction("amber") as tx:
            tx.connection.execute(update(episodes).values(kept_since=now - timedelta(days=92)))

        assert [days_overdue(episode_retention_days=days) for days in (90, 100, 0)] == [2, 0, 0]
        apply_retention(core, now)
        assert days_overdue() == 0


def test_there_are_no_vitals_while_postgres_is_down(services, url):
    assert read_vitals(replace(services.core, database=Database(f"{url}0", pool_size=1))) is None
