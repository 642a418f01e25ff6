from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST

from afterwit.api.dependencies import GatewayDep
from afterwit.service.vitals import read_vitals

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def health() -> dict[str, str]:
    """Check that the process is up."""
    return {"status": "ok"}


@router.get("/readyz")
async def readiness(gateway: GatewayDep) -> dict[str, str]:
    """Check that Postgres answers. Recall and record need nothing else."""
    await gateway.run(lambda core: core.database.ping())
    return {"status": "ready"}


@router.get("/metrics", response_class=Response)
async def metrics(gateway: GatewayDep) -> Response:
    """Read this process's metrics, and those of learning as a whole, in Prometheus's text format."""
    return Response(
        await gateway.metrics.exposition(lambda: gateway.run(read_vitals)), media_type=CONTENT_TYPE_LATEST
    )
