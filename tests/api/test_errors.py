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
    async def refuse():
        raise error("Not now.")

    async with httpx.AsyncClient(
        transport=httpx.ASGITransport(app), base_url="http://afterwit.test"
    ) as client:
        response = await client.get("/")

    assert (response.status_code, response.headers["Retry-After"]) == (status, seconds)
