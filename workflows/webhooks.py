"""Delivers webhooks, with retries."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

from afterwit.activities.webhooks import LONGEST_ATTEMPT, WebhookActivities
from afterwit.store.errands import Errand
from afterwit.workflows.errands import finish
from afterwit.workflows.policies import QUICK

_TRIED_FOR = timedelta(days=3)
_BACK_OFF = RetryPolicy(initial_interval=timedelta(seconds=1), maximum_interval=timedelta(minutes=10))


@workflow.defn
class DeliverWebhook:
    """Posts one notice until the receiver takes it. The errand's subject is the delivery's id."""

    @workflow.run
    async def run(self, errand: Errand) -> None:
        try:
            await workflow.execute_activity_method(
                WebhookActivities.send_webhook,
                errand,
                summary="Post the notice",
                start_to_close_timeout=LONGEST_ATTEMPT,
                schedule_to_close_timeout=_TRIED_FOR,
                retry_policy=_BACK_OFF,
            )
        except ActivityError:  # Its time is up, or an operator has cancelled the workflow.
            await workflow.execute_activity_method(
                WebhookActivities.give_up_webhook, errand, summary="Mark the delivery as failed", **QUICK
            )
        await finish(errand)
