from contextlib import ExitStack, suppress

import pytest

from afterwit.llm.slots import ShareInUseError, Slots


def take_all(slots, held, tenant):
    taken = 0
    with suppress(ShareInUseError):
        while True:
            held.enter_context(slots.one_for(tenant))
            taken += 1
    return taken


def test_each_tenant_whose_calls_hang_takes_only_half_of_what_is_left():
    slots = Slots(64)
    with ExitStack() as held:
        assert [take_all(slots, held, tenant) for tenant in "abcdefgh"] == [32, 16, 8, 4, 2, 1, 1, 0]


def test_a_call_that_fails_gives_its_slot_back():
    slots = Slots(4)
    with pytest.raises(TimeoutError), slots.one_for("a"):
        raise TimeoutError
    with ExitStack() as held:
        assert take_all(slots, held, "a") == 2
