import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit.learning.packs import files
from afterwit.learning.packs.files import (
    MANIFEST,
    NAMES,
    DamagedPackError,
    Training,
    assemble,
    fast_boot,
    read,
)
from afterwit.learning.packs.router import TERM_BUCKETS, Router
from tests.fuzzing import damaged
from tests.learning.packs.support import block, cycle

STRUCTURE, APPLIED = cycle([block(name, "Badges are blue.") for name in "ab"])
ROUTER = Router(
    ("skl_a",), np.ones(2, np.float32), np.full((2 + TERM_BUCKETS, 1), 0.5, np.float32), ("tch_a",)
)
PACK = assemble("agent", "model", STRUCTURE, Training(ROUTER), APPLIED, None)


@pytest.mark.parametrize("pack", [PACK, fast_boot("agent", "model")], ids=["built", "fast-boot"])
def test_a_pack_that_is_read_and_assembled_again_has_the_same_bytes(pack):
    loaded = read(pack.files)

    again = assemble("agent", "model", loaded.structure, loaded.training, pack.manifest.structural_ops, None)

    assert again.files == pack.files
    assert pack.manifest.router_identity == f"{pack.manifest.pack_id}:route_fn"


@given(st.sampled_from(NAMES), st.data())
def test_any_changed_character_is_blamed_on_its_file(name, data):
    text = PACK.files[name]
    at = data.draw(st.integers(0, len(text) - 1))

    with pytest.raises(DamagedPackError, match=f"^{name}: "):
        read({**PACK.files, name: f"{text[:at]}~{text[at + 1 :]}"})


@given(st.sampled_from(NAMES), st.data())
def test_any_file_is_read_or_refused_even_if_its_checksum_is_right(name, data):
    text = json.dumps(data.draw(damaged(json.loads(PACK.files[name]))))
    checksums = PACK.manifest.checksums | {name: files.checksum(text)}
    manifest = files._named(PACK.manifest.model_copy(update={"checksums": checksums}))

    with suppress(DamagedPackError):
        assert read({**PACK.files, MANIFEST: manifest.model_dump_json(), name: text}).files[name] == text


@pytest.mark.parametrize("name", NAMES)
def test_a_missing_file_is_named(name):
    with pytest.raises(DamagedPackError, match=f"^{name}: it is missing"):
        read({key: text for key, text in PACK.files.items() if key != name})


def test_line_ends_that_a_checkout_changed_are_no_damage():
    assert read({name: text.replace("\n", "\r\n") for name, text in PACK.files.items()}).files == PACK.files
