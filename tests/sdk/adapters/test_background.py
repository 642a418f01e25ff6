import asyncio

from afterwit import GatewayClient, SelfLearning


async def test_in_the_background_a_turn_ends_before_it_is_recorded(server, tenant):
    released = asyncio.Event()

    class Held(GatewayClient):
        async def record(self, episode):
            await released.wait()
            return await super().record(episode)

    async with Held(server.url, tenant.key) as client:
        learning = SelfLearning(client, background=True)
        async with learning.turn("Refund order 4411") as turn:
            turn.add_message("assistant", "Done.")
        assert turn.episode_id is None
        released.set()
        await learning.flush()

    assert tenant.episode(turn.episode_id)["messages"][-1]["content"] == "Done."
