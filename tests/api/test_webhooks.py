import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from afterwit.runtime.services import open_services
from afterwit.runtime.settings import Settings
from tests.api.trials_support import configure
from tests.consulting.support import own_server
from tests.server import eventually

SECRET, TOKEN = "webhook-secret", "token-in-the-url"
DELIVERIES = "/v1/admin/webhook-deliveries"


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.answering.wait()
        self.server.received.append((self.path, self.headers, body))
        self.send_response(self.server.status)
        self.send_header("location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def listening():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        receiver.answering = threading.Event()
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        yield receiver
        receiver.answering.set()
        receiver.shutdown()


@pytest.fixture
def receiver(listening):
    listening.received, listening.status = [], 204
    listening.answering.set()
    return listening


@pytest.fixture(scope="module")
def server(listening):
    url = f"http://127.0.0.1:{listening.server_port}/{TOKEN}"
    with own_server(AFTERWIT_WEBHOOK_URL=url, AFTERWIT_WEBHOOK_SECRET=SECRET) as running:
        yield running


@pytest.fixture
def tenant(tenant):
    configure(tenant, governance_mode="propose_only")
    return tenant


def settled(tenant):
    eventually(lambda: not tenant.get(DELIVERIES, status="pending"))
    return tenant.get(DELIVERIES)


def test_each_event_is_posted_once_and_signed(tenant, receiver):
    memory_id = tenant.remember("Prefers email", "ines")
    tenant.record_failure("Refund order 4411", "Refunds must quote the policy")
    tenant.learn()
    [changeset] = tenant.get("/v1/changesets")
    tenant.post(f"/v1/changesets/{changeset['id']}/review", {"approve": True})

    assert [each["status"] for each in settled(tenant)] == ["delivered"] * 3
    notices = {}
    for _, headers, body in receiver.received:
        notice = notices[headers["X-Afterwit-Delivery"]] = json.loads(body)
        signature = f"sha256={hmac.new(SECRET.encode(), body, 'sha256').hexdigest()}"
        assert headers["X-Afterwit-Signature"] == headers["X-Myelinate-Signature"] == signature
        assert (headers["X-Afterwit-Event"], notice["data"]["tenant_id"]) == (notice["event"], tenant.id)
    assert len(receiver.received) == 3
    assert notices[f"memory.pending:{memory_id}"]["data"]["content"] == "Prefers email"
    assert notices[f"changeset.reviewed:{changeset['id']}"]["data"]["status"] == "applied"
    assert "quote the policy" in notices[f"changeset.proposed:{changeset['id']}"]["data"]["skills"][0]["diff"]


def test_a_failure_is_visible_and_retried_under_the_same_id(server, tenant, receiver):
    receiver.status = 307
    delivery_id = f"memory.pending:{tenant.remember('Prefers email')}"
    assert eventually(lambda: tenant.get(DELIVERIES)[0]["last_error"]) == "the receiver answered 307"
    receiver.status = 200
    settled(tenant)
    attempts = len(receiver.received)

    tenant.post(f"{DELIVERIES}/{delivery_id}/retry")

    assert [(each["status"], each["attempts"]) for each in settled(tenant)] == [("delivered", attempts + 1)]
    sent = {(path, json.loads(body)["delivery_id"]) for path, _, body in receiver.received}
    assert sent == {(f"/{TOKEN}", delivery_id)}
    assert TOKEN not in server.log.read_text()


def test_a_notice_of_what_has_been_deleted_is_skipped(tenant, receiver):
    receiver.status = 500
    memory_id = tenant.remember("Has coeliac disease")
    eventually(lambda: receiver.received)

    tenant.http.delete(f"/v1/memories/{memory_id}").raise_for_status()

    assert [each["status"] for each in settled(tenant)] == ["skipped"]


def test_a_hung_receiver_holds_up_no_learning(tenant, receiver):
    receiver.answering.clear()
    tenant.post("/v1/memories:batch", [{"content": f"Has {count} cats"} for count in range(12)])
    tenant.record_failure("Refund order 4411", "Refunds must quote the policy")

    tenant.learn()

    assert {each["attempts"] for each in tenant.get(DELIVERIES)} == {0}
    receiver.answering.set()
    assert len(settled(tenant)) == 13


async def test_a_delivery_that_is_given_up_on_can_be_sent_again_and_history_holds_no_secret(
    server, tenant, receiver
):
    receiver.status = 500
    delivery_id = f"memory.pending:{tenant.remember('Likes marmalade')}"
    eventually(lambda: tenant.get(DELIVERIES)[0]["attempts"] >= 2)
    assert tenant.http.post(f"{DELIVERIES}/{delivery_id}/retry").status_code == 409

    with open_services(Settings(home=server.home)) as services:
        handle = (await services.temporal()).get_workflow_handle(
            f"DeliverWebhook/{tenant.id}/default/{delivery_id}"
        )
        await handle.cancel()
        await handle.result()
        history = b"".join(event.SerializeToString() for event in (await handle.fetch_history()).events)

    assert not any(private.encode() in history for private in (TOKEN, SECRET, "marmalade"))
    assert [each["status"] for each in settled(tenant)] == ["failed"]
    receiver.status = 204
    tenant.post(f"{DELIVERIES}/{delivery_id}/retry")
    assert [each["status"] for each in settled(tenant)] == ["delivered"]
