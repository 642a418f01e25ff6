"""Posts webhooks. Nothing of the URL, the body or the reply reaches history or the log."""

import asyncio
import logging
from datetime import timedelta

import httpx
from temporalio import activity
from temporalio.client import AsyncActivityHandle
from temporalio.exceptions import ApplicationError

from afterwit.activities.base import Activities
from afterwit.service import webhooks
from afterwit.service.core import Core
from afterwit.service.webhooks import Notice
from afterwit.store.errands import Errand

logger = logging.getLogger(__name__)

LONGEST_ATTEMPT = timedelta(minutes=2)
"""It includes the wait behind other deliveries."""
_TIMEOUT_SECONDS = 15
_AT_ONCE = 32


def _is_outside_webhook_activity(_: logging.LogRecord) -> bool:
    return not (activity.in_activity() and activity.info().activity_type == "send_webhook")


# httpx logs each request's URL, and a webhook's is often its only credential.
logging.getLogger("httpx").addFilter(_is_outside_webhook_activity)


class WebhookActivities(Activities):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._attempts: set[asyncio.Task[None]] = set()
        self._tls = httpx.create_ssl_context() if core.policy.webhook else True

    @activity.defn
    async def send_webhook(self, errand: Errand) -> None:
        """Gives its slot back at once and completes later, so that a hung receiver holds up no learning."""
        handle = activity.client().get_async_activity_handle(task_token=activity.info().task_token)
        attempt = asyncio.create_task(self._complete(handle, errand))
        self._attempts.add(attempt)
        attempt.add_done_callback(self._attempts.discard)
        activity.raise_complete_async()

    @activity.defn
    def give_up_webhook(self, errand: Errand) -> None:
        webhooks.give_up(self._core, errand.tenant_id, errand.subject)
        logger.warning("Gave up on the webhook %s of tenant %s.", errand.subject, errand.tenant_id)

    async def _complete(self, handle: AsyncActivityHandle, errand: Errand) -> None:
        try:
            async with asyncio.timeout(LONGEST_ATTEMPT.total_seconds()), self._turns:
                error = await self._attempt(errand)
            await (handle.fail(ApplicationError(error)) if error else handle.complete())
        except Exception as failure:  # Temporal times the attempt out, and makes another.
            logger.warning("The webhook %s waits: %s", errand.subject, type(failure).__name__)

    async def _attempt(self, errand: Errand) -> str | None:
        """Gives what went wrong, if anything did."""
        delivery = self._core, errand.tenant_id, errand.subject
        error: str | None = "AFTERWIT_WEBHOOK_URL is not set for the worker"
        if webhook := self._core.policy.webhook:
            notice = await asyncio.to_thread(webhooks.compose, *delivery, webhook.secret)
            if notice is None:
                return None
            error = await self._post(webhook.url, notice)
        await asyncio.to_thread(webhooks.count_attempt, *delivery, error)
        return error

    async def _post(self, url: str, notice: Notice) -> str | None:
        try:
            async with (
                asyncio.timeout(_TIMEOUT_SECONDS),
                httpx.AsyncClient(verify=self._tls, timeout=None, follow_redirects=False) as client,
                client.stream("POST", url, content=notice.body, headers=notice.headers) as reply,
            ):
                return None if reply.is_success else f"the receiver answered {reply.status_code}"
        except TimeoutError:
            return f"the receiver did not answer within {_TIMEOUT_SECONDS} s"
        except httpx.HTTPError as error:
            return f"the receiver could not be reached ({type(error).__name__})"
