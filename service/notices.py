"""Queues a webhook, in the transaction of the event that it tells of."""

from afterwit.service.core import Core
from afterwit.service.policy import WebhookEvent
from afterwit.store import deliveries, errands
from afterwit.store.database import Tx


def notify(core: Core, tx: Tx, event: WebhookEvent, agent_id: str, object_id: str) -> None:
    webhook, delivery_id = core.policy.webhook, f"{event}:{object_id}"
    if webhook and event in webhook.events and deliveries.add(tx, delivery_id, agent_id):
        errands.ask(tx, errands.Kind.deliver_webhook, agent_id, delivery_id)
