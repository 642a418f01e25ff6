import itertools
import json

import httpx
import pytest

from afterwit import EpisodeIn, GatewayClient, GatewayError
from afterwit.runtime.importing import upload as uploading
from afterwit.runtime.importing.entries import BadLine, Run
from afterwit.runtime.importing.upload import Stored, upload


class BatchServer:
    """Refuses, whole, any batch with the task "refuse"."""

    def __init__(self, status=422):
        self.status = status
        self.bodies = []
        self.client = GatewayClient(
            "http://afterwit.test", "aw_key", transport=httpx.MockTransport(self.answer)
        )

    def answer(self, request):
        assert request.url.params["lane"] == "backfill"
        self.bodies.append(request.content)
        tasks = [episode["task"] for episode in json.loads(request.content)]
        if "refuse" in tasks:
            return httpx.Response(self.status, json={"detail": "not this one"})
        return httpx.Response(200, json={"episode_ids": tasks, "created": len(tasks)})


def runs(tasks):
    return (Run(line, EpisodeIn(task=task, idempotency_key="k")) for line, task in enumerate(tasks, 1))


async def outcome(server, tasks):
    results = [result async for result in upload(server.client, runs(tasks))]
    stored = [run.line for result in results if isinstance(result, Stored) for run in result.items]
    return stored, [result for result in results if isinstance(result, BadLine)]


async def test_an_endless_file_is_sent_a_thousand_runs_at_a_time():
    results = upload(BatchServer().client, runs(itertools.repeat("refund")))
    assert [len((await anext(results)).items) for _ in range(2)] == [1000, 1000]


@pytest.mark.parametrize(("spare_bytes", "sizes"), [(0, [3, 3]), (-1, [2, 2, 2])])
async def test_a_request_is_filled_up_to_the_byte_limit_and_no_further(monkeypatch, spare_bytes, sizes):
    probe, server = BatchServer(), BatchServer()
    await outcome(probe, ["返品"] * 3)
    monkeypatch.setattr(uploading, "MAX_REQUEST_BYTES", len(probe.bodies[0]) + spare_bytes)
    await outcome(server, ["返品"] * 6)
    assert [len(json.loads(body)) for body in server.bodies] == sizes


async def test_a_run_too_large_for_any_request_is_a_bad_line():
    stored, [bad] = await outcome(BatchServer(), ["a", "x" * 4_000_000, "b"])
    assert (stored, bad.line) == ([1, 3], 2)
    assert "the limit is 4,000,000" in bad.reason


@pytest.mark.parametrize("status", [409, 413, 422])
async def test_a_run_that_the_server_refuses_costs_no_other(status):
    stored, bad = await outcome(BatchServer(status), ["a", "refuse", "b", "c", "refuse"])
    assert stored == [1, 3, 4]
    assert bad == [BadLine(line, "was refused by the server: not this one") for line in (2, 5)]


async def test_a_failure_that_is_no_lines_fault_stops_the_import():
    with pytest.raises(GatewayError, match="401"):
        await outcome(BatchServer(401), ["refuse"])
