"""A scripted server behind the real client, for the failures that a real one will not produce on demand."""

import json

import httpx

from afterwit import GatewayClient

RECALLED = {
    "recall_id": "rec_1",
    "instructions": "Check the order first.",
    "skills": [],
    "skill_index": [],
    "memories": [],
}
REPLIES = {
    "/v1/recall": RECALLED,
    "/v1/episodes": {"episode_id": "ep_1", "reflection_scheduled": True},
    "/v1/memories": {"memory_ids": ["mem_1"]},
    "/v1/ask": {"answer": "Five days.", "evidence": ["mem_1"]},
}


class ScriptedServer:
    """Gives each reply of `script` in turn, raising those that are exceptions, then answers normally."""

    def __init__(self, *script):
        self.script = list(script)
        self.requests = []

    def client(self, base_url="http://afterwit.test", api_key="aw_key", **options):
        return GatewayClient(base_url, api_key, transport=httpx.MockTransport(self.answer), **options)

    def bodies(self, path):
        return [json.loads(request.content) for request in self.requests if request.url.path == path]

    def answer(self, request):
        self.requests.append(request)
        if self.script:
            reply = self.script.pop(0)
            if isinstance(reply, Exception):
                raise reply
            return reply
        path = request.url.path[request.url.path.index("/v1/") :]
        if path == "/v1/feedback":
            return httpx.Response(204)
        if path == "/v1/skills/refunds/SKILL.md":
            return httpx.Response(200, text="# refunds")
        return httpx.Response(200, json=REPLIES[path]) if path in REPLIES else httpx.Response(404)
