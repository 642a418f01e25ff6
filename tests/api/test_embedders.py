"""The embedder as a setting: none, a server, a server that stalls, and a change from one to another."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from afterwit.retrieval.embedder import EmbedderUnavailableError, hashed_terms
from afterwit.retrieval.remote_embedder import RemoteEmbedder
from tests.api.support import recalled, told
from tests.server import Tenant, eventually, serving

SIZES = {"wide": 3072, "also-wide": 3072, "wider": 4096}


class Embeddings(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.answering.wait()
        # It knows one thing that words do not, so a test can tell that its vectors were used.
        texts = (text.lower().replace("money back", "refunds five days") for text in request["input"])
        vectors = [hashed_terms(text, SIZES[request["model"]]).tolist() for text in texts]
        if request["model"] == "also-wide":
            vectors = [vector[::-1] for vector in vectors]
        body = json.dumps(
            {"data": [{"index": at, "embedding": each} for at, each in enumerate(vectors)]}
        ).encode()
        is_too_long = max(map(len, request["input"])) > 500
        self.send_response(404 if self.path != "/v1/embeddings" else 413 if is_too_long else 200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def embeddings():
    with ThreadingHTTPServer(("127.0.0.1", 0), Embeddings) as server:
        server.answering = threading.Event()
        server.answering.set()
        server.handle_error = lambda *_: None  # A caller that gave up has hung up.
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.answering.set()
        server.shutdown()


@contextmanager
def local_tenant(home, model, embeddings=None, **settings):
    if embeddings:
        settings["AFTERWIT_EMBEDDINGS_URL"] = f"http://127.0.0.1:{embeddings.server_port}"
    with serving(home, AFTERWIT_EMBEDDINGS_MODEL=model, **settings) as server:
        key = (home / "api-key").read_text()
        with server.client(key) as http:
            yield Tenant("local", key, http)


def test_with_no_embedder_words_find_memories_in_any_script_and_lessons_are_learned(tmp_path):
    found_by = {
        "配送先はどこ": "配送先は大阪の倉庫です",
        "盘点": "仓库每周三盘点库存",
        "請求書": "請求書は月末に送付します",
        "доставка склад": "Доставка идёт на склад в Казани",
        "عنوان الشحن": "عنوان الشحن في عمان",
        "zurich": "Lives in Zürich",
        "C#": "Writes C# and R",
        "box": "Damaged boxes get a free replacement",
    }
    others = [f"第{number}会议室在二楼" for number in range(20)]
    with local_tenant(tmp_path / "home", "none") as tenant:
        tenant.post("/v1/memories:batch", [{"content": each} for each in [*found_by.values(), *others]])
        tenant.record_failure("Refund order 4411", "Refunds must quote the policy")
        tenant.learn()

        assert {query: recalled(tenant, query) for query in found_by} == {q: [m] for q, m in found_by.items()}
        assert "must quote the policy" in told(tenant, "Please refund my order")
        assert told(tenant, "how tall do sunflowers grow") == ""


def test_a_stalled_embedding_server_leaves_recall_and_remember_working_by_words(tmp_path, embeddings):
    with local_tenant(tmp_path / "home", "wider", embeddings) as tenant:
        tenant.remember("Refunds take five days")
        tenant.remember("Longer than the server takes. " * 100)
        episode_id = tenant.record("Ship the order", "ines")
        assert recalled(tenant, "money back") == ["Refunds take five days"]
        embeddings.answering.clear()

        tenant.remember("The refund window is thirty days")
        tenant.feedback(episode_id, 0, correction="Ship from depot B")
        recall = tenant.recall("refund window")

        assert recall["degraded"]
        assert recall["memories"][0]["content"] == "The refund window is thirty days"
        assert tenant.runtime()["pending"]["embeddings"] == 1
        embeddings.answering.set()
        eventually(lambda: not tenant.recall("refund window")["degraded"])
        tenant.learn()
        assert "depot B" in told(tenant, "Ship my order", user="ines")


@pytest.mark.full
def test_a_change_of_embedder_is_reported_and_made_good_while_words_go_on(tmp_path, embeddings):
    home = tmp_path / "home"
    with local_tenant(home, "wide", embeddings) as tenant:
        tenant.remember("Refunds take five days")
        tenant.record_failure("Deploy the billing service", "Deploys must start with a canary")
        tenant.learn()

    with local_tenant(home, "also-wide", embeddings, AFTERWIT_WORKER_ENABLED="false") as tenant:
        assert tenant.runtime()["pending"]["embeddings"] == 2
        assert recalled(tenant, "refunds") == ["Refunds take five days"]
        assert recalled(tenant, "money back") == []

    with local_tenant(home, "wider", embeddings) as tenant:
        eventually(lambda: tenant.runtime()["pending"]["embeddings"] == 0)
        assert recalled(tenant, "money back") == ["Refunds take five days"]
        assert "canary" in told(tenant, "Deploy the search service")


class Dripping(Embeddings):
    def do_POST(self):
        self.send_response(200)
        self.end_headers()
        while self.server.answering.is_set():
            self.wfile.write(b" ")
            time.sleep(0.01)


def test_a_server_that_drips_its_reply_is_given_up_on(embeddings):
    embeddings.RequestHandlerClass = Dripping
    embedder = RemoteEmbedder(f"http://127.0.0.1:{embeddings.server_port}", "wide", None, 0.2)

    with pytest.raises(EmbedderUnavailableError, match="Timeout"):
        embedder.embed(["refund window"])


@pytest.mark.full
def test_recalls_that_wait_for_the_embedder_hold_up_no_other_request(tmp_path, embeddings):
    patient = {"AFTERWIT_EMBEDDINGS_DEADLINE_SECONDS": "100"}
    with (
        local_tenant(tmp_path / "home", "wide", embeddings, **patient) as tenant,
        ThreadPoolExecutor(20) as pool,
    ):
        embeddings.answering.clear()
        waiting = [pool.submit(tenant.recall, "refund window") for _ in range(20)]

        assert tenant.episode(tenant.record("Ship the order"))["task"] == "Ship the order"
        assert not any(recall.done() for recall in waiting)
        embeddings.answering.set()
