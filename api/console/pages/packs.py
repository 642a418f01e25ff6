import asyncio

from fastapi import Response

from afterwit.api.console.charts import arcs, in_drawing_order
from afterwit.api.console.paging import Offset, sliced
from afterwit.api.console.routing import page_router
from afterwit.api.console.visit import Learning, Reviewing
from afterwit.learning.packs.files import GRAPH
from afterwit.learning.packs.graph import Graph, sentences
from afterwit.models.fields import ObjectId
from afterwit.service.packs import managing
from afterwit.service.provenance import block_names

router = page_router()


@router.get("/packs")
async def list_packs(visit: Learning) -> Response:
    """Only about twenty are kept, so they need no pages."""
    return visit.page("packs", packs=await visit.run(managing.list_packs, visit.agent_id))


@router.get("/pack")
async def read_pack(visit: Reviewing, pack: ObjectId, blocks: Offset = 0, ops: Offset = 0) -> Response:
    found, stored = await asyncio.gather(
        visit.run(managing.read_pack, visit.agent_id, pack),
        visit.run(managing.pack_files, visit.agent_id, pack),
    )
    graph = Graph.model_validate_json(stored.files[GRAPH])
    nodes, applied = sliced(in_drawing_order(graph), blocks), sliced(found.ops, ops)
    named = {block for node in nodes.rows for block in (node.id, *node.compacted_from)}
    named |= {block.partition("/")[0] for op in applied.rows for block in op.blocks}
    return visit.page(
        "pack",
        pack=found,
        nodes=nodes,
        arcs=arcs(nodes.rows, graph.edges),
        strongest=max((abs(node.strength) for node in graph.nodes), default=0),
        ops=applied,
        sentences=sentences,
        names=await visit.run(block_names, named),
    )


@router.post("/roll-back-pack")
async def roll_back(visit: Reviewing, pack: ObjectId) -> Response:
    await visit.run(managing.roll_back, visit.agent_id, pack)
    return await visit.done("pack-rolled-back")
