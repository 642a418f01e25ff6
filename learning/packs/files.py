"""A pack as files. Its id is the hash of its manifest, which holds the checksum of every other file."""

import base64
import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from pydantic import BaseModel

from afterwit.learning.packs.graph import Graph, PackRecord
from afterwit.learning.packs.router import FINGERPRINT, TERM_BUCKETS, Matrix, Router
from afterwit.learning.packs.structure import Structure
from afterwit.models import Handoff, LabelSource, Manifest, OpCounts, WorkspaceSnapshot

MANIFEST, GRAPH, VECTORS, ROUTER = "manifest.json", "graph.json", "vectors.json", "router/model.json"
NAMES = (MANIFEST, GRAPH, VECTORS, ROUTER)


class DamagedPackError(ValueError):
    def __init__(self, file: str, reason: str) -> None:
        super().__init__(f"{file}: {reason}")


@dataclass(frozen=True)
class Training:
    router: Router | None = None
    label_counts: Mapping[LabelSource, int] | None = None
    through: datetime | None = None


@dataclass(frozen=True)
class BuiltPack:
    manifest: Manifest
    structure: Structure
    router: Router | None
    files: Mapping[str, str]

    @property
    def training(self) -> Training:
        return Training(self.router, self.manifest.label_counts, self.manifest.trained_through)

    @property
    def vector_sizes(self) -> set[int]:
        return {
            len(each)
            for each in (*self.structure.vectors.values(), *([self.router.centre] if self.router else []))
        }


class _Vectors(PackRecord):
    vectors: dict[str, str]


class _RouterModel(PackRecord):
    skill_ids: tuple[str, ...] = ()
    centre: str = ""
    weights: str = ""
    taught: tuple[str, ...] = ()


def assemble(
    agent_id: str,
    embedding_model: str,
    structure: Structure,
    training: Training,
    applied: OpCounts,
    workspace: WorkspaceSnapshot | None,
) -> BuiltPack:
    router = training.router
    model = (
        _RouterModel(
            skill_ids=router.skill_ids,
            centre=encode(router.centre),
            weights=encode(router.weights),
            taught=router.taught,
        )
        if router
        else _RouterModel()
    )
    files = {
        GRAPH: _text(structure.graph),
        VECTORS: _text(_Vectors(vectors={key: encode(vector) for key, vector in structure.vectors.items()})),
        ROUTER: _text(model),
    }
    unnamed = Manifest(
        pack_id="",
        router_identity="",
        agent_id=agent_id,
        handoff=Handoff.learned_router if router else Handoff.init_priors,
        checksums={name: checksum(text) for name, text in files.items()},
        model_fingerprints={"embedder": embedding_model, "router": FINGERPRINT},
        label_counts={source: (training.label_counts or {}).get(source, 0) for source in LabelSource},
        trained_through=training.through,
        workspace=workspace,
        blocks=len(structure.graph.nodes),
        structural_ops=applied,
        ops=list(structure.ops),
    )
    manifest = _named(unnamed)
    return BuiltPack(manifest, structure, router, {MANIFEST: _text(manifest, whole=True), **files})


def fast_boot(agent_id: str, embedding_model: str) -> BuiltPack:
    """What an agent has before anything is built: it serves by words, meaning and init priors."""
    return assemble(agent_id, embedding_model, Structure(), Training(), OpCounts(), None)


def read(files: Mapping[str, str]) -> BuiltPack:
    """Raises `DamagedPackError`, naming the file at fault."""
    for name in NAMES:
        if name not in files:
            raise DamagedPackError(name, "it is missing")
    # A checkout may have changed the line ends, which is no damage.
    files = {name: files[name].replace("\r\n", "\n") for name in NAMES}
    with _reading(MANIFEST):
        manifest = Manifest.model_validate_json(files[MANIFEST])
    if manifest != _named(manifest):
        raise DamagedPackError(MANIFEST, "its contents do not match its pack id")
    if manifest.checksums.keys() != set(NAMES[1:]):
        raise DamagedPackError(MANIFEST, "it lists other files than a pack has")
    for name in NAMES[1:]:
        if checksum(files[name]) != manifest.checksums[name]:
            raise DamagedPackError(name, "it does not match its checksum in the manifest")
    with _reading(GRAPH):
        graph = Graph.model_validate_json(files[GRAPH])
    with _reading(VECTORS):
        stored = _Vectors.model_validate_json(files[VECTORS]).vectors
        vectors = {node.id: decode(stored[node.id]) for node in graph.nodes if node.kind == "part"}
    with _reading(ROUTER):
        model, router = _RouterModel.model_validate_json(files[ROUTER]), None
        if model.skill_ids:
            centre = decode(model.centre)
            weights = decode(model.weights).reshape(len(centre) + TERM_BUCKETS, len(model.skill_ids))
            router = Router(model.skill_ids, centre, weights, model.taught)
    return BuiltPack(manifest, Structure(graph, tuple(manifest.ops), vectors), router, files)


def checksum(text: str) -> str:
    return "sha256-" + hashlib.sha256(text.encode()).hexdigest()


def _named(manifest: Manifest) -> Manifest:
    unnamed = manifest.model_copy(update={"pack_id": "", "router_identity": ""})
    pack_id = "pack-" + checksum(_text(unnamed, whole=True)).removeprefix("sha256-")[:32]
    return manifest.model_copy(update={"pack_id": pack_id, "router_identity": f"{pack_id}:route_fn"})


def _text(model: BaseModel, *, whole: bool = False) -> str:
    data: Any = model.model_dump(mode="json", by_alias=True, exclude_defaults=not whole)
    return json.dumps(data, indent=2 if whole else None, sort_keys=True) + "\n"


def encode(values: Matrix) -> str:
    return base64.b64encode(values.astype("<f2").tobytes()).decode()


def decode(text: str) -> Matrix:
    values = np.frombuffer(base64.b64decode(text, validate=True), "<f2").astype(np.float32)
    if not np.isfinite(values).all():
        raise ValueError
    return values


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError):
        raise DamagedPackError(name, "it is not a valid file of this kind") from None
