import httpx
import pytest
from fastapi import FastAPI

from afterwit.api.errors import handle_errors
from afterwit.service.errors import OverBudgetError, RateLimitedError, UnavailableError


@pytest.mark.parametrize(
    ("error", "status", "seconds"),
    [(RateLimitedError, 429, "60"), (OverBudgetError, 429, "3600"), (UnavailableError, 503, "30")],
)
async def test_a_refusal_that_will_pass_says_when_to_retry(error, status, seconds):
    app = FastAPI()
    handle_errors(app)

    @app.get("/")
    @app.get("/v1/traces")
    async def refuse():
        raise error("Not now.")

    async with httpx.AsyncClient(
        transport=httpx.ASGITransport(app), base_url="http://afterwit.test"
    ) as client:
        response, to_exporter = await client.get("/"), await client.get("/v1/traces")

    assert (response.status_code, response.headers["Retry-After"]) == (status, seconds)
    assert (to_exporter.status_code, to_exporter.headers["Retry-After"]) == (status, "2")
