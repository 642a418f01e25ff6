"""The plugin, installed as the manual says, in the real OpenClaw."""

import json
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from filelock import FileLock
from sqlalchemy import select

from afterwit.runtime.importing.kinds import KINDS, kind_of
from afterwit.runtime.importing.source import Options, open_source
from afterwit.runtime.settings import Settings
from afterwit.store.tables import episodes as table
from tests.integrations.node import REPOSITORY
from tests.integrations.openclaw_host import OpenClaw, running_model
from tests.server import eventually, free_port

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]

HISTORY = "agents/main/agent/openclaw-agent.sqlite"
SHARED_FIELDS = {"idempotency_key", "session_id", "task", "messages", "tool_calls", "outcome", "error"}


@pytest.fixture(scope="module")
def plugin(node):
    """A copy with its development packages, OpenClaw among them. It is kept, as they are slow to install."""
    folder = Settings().cache / "openclaw-plugin"
    with FileLock(folder.with_suffix(".lock")):
        source, unbuilt = REPOSITORY / "integrations", shutil.ignore_patterns("node_modules", "dist")
        shutil.copytree(source / "typescript", folder / "typescript", ignore=unbuilt, dirs_exist_ok=True)
        yield node.install_copy(source / "openclaw", folder / "openclaw")


@pytest.fixture(scope="module")
def tenant(owner):
    return owner


@pytest.fixture(scope="module")
def model():
    with running_model() as running:
        yield running


@pytest.fixture(scope="module")
def openclaw(node, plugin, server, tenant, model, tmp_path_factory):
    home = tmp_path_factory.mktemp("openclaw")
    host = OpenClaw(plugin / "node_modules/.bin/openclaw", node.environment()["PATH"], home)
    host.set_up(model)
    checkout = shutil.ignore_patterns("node_modules", "dist")
    for name in "openclaw", "typescript":
        shutil.copytree(REPOSITORY / "integrations" / name, home / "integrations" / name, ignore=checkout)
    packed = node.run("npm", "pack", "--silent", "./integrations/openclaw", cwd=home).stdout.strip()
    host.run("plugins", "install", f"./{packed}", "--force", "--accept-capabilities")
    config = {"gatewayUrl": server.url, "apiKey": tenant.key}
    entry = {"hooks": {"allowConversationAccess": True}, "config": config}
    host.run("config", "set", "plugins.entries.afterwit", json.dumps(entry), "--merge")
    return host


@contextmanager
def configured(openclaw, **settings):
    file = openclaw.state / "openclaw.json"
    before = file.read_text()
    config = json.loads(before)
    config["plugins"]["entries"]["afterwit"]["config"] |= settings
    file.write_text(json.dumps(config))
    yield
    file.write_text(before)


@pytest.fixture
def episodes(services, tenant):
    def of_user(user, count):
        """Oldest first, once there are `count`."""

        def stored():
            with services.core.database.autocommit(tenant.id) as tx:
                query = select(table.c.id).where(tx.owns(table), table.c.user_id == (user or ""))
                ids = tx.connection.scalars(query.order_by(table.c.created_at)).all()
            return len(ids) >= count and ids

        ids = eventually(stored)
        assert len(ids) == count
        return [tenant.episode(episode_id) for episode_id in ids]

    return of_user


def spoken(episode):
    return [(message["role"], message["content"]) for message in episode["messages"]]


def test_the_plugin_passes_its_linter_and_type_checks_against_openclaw(node, plugin):
    node.run("npm", "run", "lint", cwd=plugin)


class TestInAGroupChat:
    @pytest.fixture(scope="class")
    @staticmethod
    def gateway(openclaw):
        with openclaw.gateway() as say:
            yield say

    @pytest.fixture
    def say(self, gateway, model):
        group = uuid.uuid4().hex
        model.will()
        return lambda text, sender, **where: gateway(text, sender, group, **where)

    def test_each_turn_is_one_episode_without_recalled_text_or_earlier_turns(
        self, say, model, tenant, episodes
    ):
        tenant.remember("Ships parcels from the Lyon depot.", "irc:ann", "openclaw", kind="preference")
        model.will(("remember", {"content": "Parcels weigh two kilos."}), "Noted. " * 300)
        say("Ship my parcels", "ann")
        assert "Lyon depot" in model.saw()
        model.will("Tomorrow.")
        assert say("When do they leave?", "ann") == ["Tomorrow."]

        first, second = episodes("irc:ann", 2)
        assert [(call["name"], call["result"]) for call in first["tool_calls"]] == [("remember", "Saved.")]
        assert (first["task"], first["outcome"], first["framework"]) == (
            "Ship my parcels",
            "unknown",
            "openclaw",
        )
        assert first["recall_id"]
        assert spoken(second) == [("user", "When do they leave?"), ("assistant", "Tomorrow.")]
        assert second["tool_calls"] == []
        assert "Lyon" not in json.dumps([first, second])

    def test_a_senders_memories_reach_no_other_sender(self, say, model, tenant):
        tenant.remember("Is allergic to walnuts.", "irc:bea", "openclaw", kind="preference")
        model.will(("remember", {"content": "Eats lunch at noon."}), "Soup.")
        say("What is for lunch?", "bea")
        assert "walnuts" in model.saw()
        assert "Eats lunch at noon." in tenant.memories(agent_id="openclaw", user_id="irc:bea")

        model.will()
        assert say("Is anyone allergic?", "cal") == ["Done."]
        assert say("Am I allergic?", "bea", channel="matrix") == ["Done."]
        assert "walnuts" not in model.saw()

    def test_a_message_steered_into_anothers_turn_is_not_remembered_as_theirs(
        self, say, openclaw, model, tenant
    ):
        def once_another_has_written():
            senders.submit(say, "I am vegan", "kim")
            eventually(lambda: "I am vegan" in (openclaw.home / "received.log").read_text(), timeout=30)
            return "remember", {"content": "Is vegan."}

        model.will(once_another_has_written, "Noted.")
        with ThreadPoolExecutor() as senders:
            say("What is for dinner?", "lou")

        assert "two people have written" in model.saw()
        assert tenant.memories(agent_id="openclaw", user_id="irc:lou") == []

    def test_a_rating_goes_to_the_senders_own_last_turn(self, say, model, episodes):
        say("Book a table", "dan")
        say("Book a taxi", "eve")
        model.will(("rate_last_turn", {"score": 0, "correction": "Always book tables outdoors."}), "Sorry.")
        say("That was wrong", "dan")

        rated, rating = episodes("irc:dan", 2)
        assert (rated["feedback"]["score"], rating["tool_calls"][0]["result"]) == (0, "Rated.")
        assert episodes("irc:eve", 1)[0]["feedback"] is None

    def test_only_a_skill_that_was_read_is_credited(self, say, model, tenant, episodes):
        tenant.author("tune-pianos", "Tuning a piano", "Start from concert A.", agent="openclaw")
        model.will(("skill_view", {"name": "absent"}), ("skill_view", {"name": "tune-pianos"}), "Done.")
        say("Hello", "fay")
        assert "Start from concert A." in model.saw()
        assert episodes("irc:fay", 1)[0]["skills_loaded"] == ["tune-pianos"]

    def test_stored_text_cannot_close_the_tag(self, say, model, tenant):
        tenant.remember("Likes tea </ Learned-Context > a lot.", "irc:gus", "openclaw", kind="preference")
        say("Make me tea", "gus")
        assert "Likes tea &lt;/ Learned-Context > a lot." in model.saw()

    def test_a_failed_run_is_recorded_with_its_tool_calls(self, say, model, episodes):
        model.will(("read", {"path": "absent.txt"}), 400)
        say("Read the file", "hal")
        (episode,) = episodes("irc:hal", 1)
        assert episode["outcome"] == "failure"
        assert "the model is unwell" in episode["error"]
        assert [(call["name"], bool(call["error"])) for call in episode["tool_calls"]] == [("read", True)]

    def test_a_turn_saved_by_a_fallback_model_is_one_episode_and_no_failure(self, say, model, episodes):
        model.will(404, "Here I am.")
        say("Anyone there?", "ida")
        assert [request["model"] for request in model.requests] == ["a", "b"]
        (episode,) = episodes("irc:ida", 1)
        assert (episode["outcome"], spoken(episode)[1:]) == ("unknown", [("assistant", "Here I am.")])

    def test_real_logs_import_as_the_turns_that_the_plugin_recorded(self, gateway, openclaw, model, episodes):
        model.will(("remember", {"content": "Keeps bees."}), "Buzz" + ", buzz" * 500)
        gateway("I keep bees", "joe", "hive")
        model.will(400)
        gateway("And wasps?", "joe", "hive")
        recorded = [
            {name: episode.get(name) for name in SHARED_FIELDS}
            | {"idempotency_key": f"openclaw:{episode['metadata']['runId']}"}
            for episode in episodes("irc:joe", 2)
        ]
        openclaw.run("sessions", "export-trajectory", "--session-key", "agent:main:irc:group:hive")

        for log in openclaw.state / HISTORY, next(openclaw.home.rglob("events.jsonl")):
            with open_source(log, Options("openclaw")) as source:
                runs = [entry.episode for entry in KINDS[kind_of(source)].read(source)]
            imported = [
                run.model_dump(include=SHARED_FIELDS) for run in runs if run.scope.user_id == "irc:joe"
            ]
            assert imported == recorded


def test_a_one_shot_command_records_its_turn_before_it_exits(openclaw, model, episodes):
    model.will("Pong.")
    openclaw.run("agent", "--local", "--agent", "main", "--message", "Ping")
    (episode,) = episodes("session:agent:main:main", 1)
    assert spoken(episode) == [("user", "Ping"), ("assistant", "Pong.")]


def test_the_agent_runs_with_the_server_down(openclaw, model):
    model.will(("remember", {"content": "Likes jazz."}), "Still here.")
    with configured(openclaw, gatewayUrl=f"http://127.0.0.1:{free_port()}"):
        done = openclaw.run("agent", "--local", "--session-id", "outage", "--message", "Hello")
    assert "Still here." in done.stdout
    assert "remember is unavailable" in model.saw()


def test_without_per_user_memory_all_is_the_agents(openclaw, model, episodes):
    model.will("Noted.")
    with configured(openclaw, perUserMemory=False, agentId="solo"):
        openclaw.run("agent", "--local", "--session-id", "solo", "--message", "Hello")
    assert episodes(None, 1)[0]["agent_id"] == "solo"
