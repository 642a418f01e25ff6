"""Material for each structural op, and shorthand for an operator's calls."""

import json

from afterwit.runtime.settings import Settings
from afterwit.runtime.stack import local_postgres
from tests.runtime.stack.support import sql

AGENT = "/v1/agents/default"
NO_OPS = {"split": 0, "merge": 0, "prune": 0, "connect": 0}
ONE_OF_EACH = dict.fromkeys(NO_OPS, 1)

CLOSING = ("The office closes at 6 pm on Fridays.", "On Fridays the office closes at 6 pm.")
UNITS = ("Use metric units in all reports.", "All reports should use metric units.")
HANDBOOK = (
    "Parking permits for the staff car park are renewed each January at the front desk. "
    "Visitors park their cars in the marked bays of the car park, next to the barrier. "
    "A car left in the car park overnight needs a parking permit on its windscreen. "
    "Passwords for laptop accounts must have at least fourteen characters in them. "
    "A forgotten account password is reset through the self-service login portal. "
    "An account is locked after five wrong passwords, until the password is reset."
)
RECIPES = (
    "Bread dough rises for two hours in a warm kitchen before it goes into the oven to bake. "
    "Bake each loaf of bread in a hot oven until the crust of the bread turns golden brown. "
    "Telescopes are aligned on the pole star before the night sky is observed for planets. "
    "Observe faint stars and planets through the telescope only when the night sky is clear. "
    "Cover the telescope at dawn, when the stars have faded from the sky."
)
PAIRS = (
    ("Visa applications go through the travel desk.", "Hotel bookings need a cost centre."),
    ("Toner cartridges are kept in the basement.", "Forklift drivers must wear a helmet."),
)
CHARGES = [
    f"{who} {what}"
    for who in ("I think", "Help,", "It seems")
    for what in (
        "my card was charged twice",
        "you billed me two times",
        "there is a double charge on my card",
        "the same payment went through twice",
        "my card shows a duplicate payment",
    )
]
UNSEEN = "Money was taken from my bank account again for one purchase"


def author_desk(tenant):
    """The skill for double charges is described so that neither words nor meaning lead to it."""
    tenant.author("cards", "Use when a payment card is lost or needs replacing.", "Block the card.")
    tenant.author("ledger", "Use for ledger reconciliation.", "Reverse the second entry.")


def packs(tenant):
    return tenant.get(f"{AGENT}/packs")


def active(tenant):
    return tenant.get(f"{AGENT}/packs/active")


def files(tenant, pack_id="active"):
    return tenant.get(f"{AGENT}/packs/{pack_id}/files")["files"]


def graph(tenant):
    return json.loads(files(tenant)["graph.json"])


def ops_in_force(tenant):
    return {name: sum(op["op"] == name for op in active(tenant)["ops"]) for name in NO_OPS}


def configure(tenant, **settings):
    tenant.http.patch(f"{AGENT}/settings", json=settings).raise_for_status()


def teach(tenant, content=None, **fields):
    return tenant.post(f"{AGENT}/teacher-artifacts", {"content": content, **fields})


def suppress(tenant, block_id, **fields):
    return teach(tenant, kind="suppression", block_id=block_id, **fields)


def withdraw(tenant, artifact):
    tenant.http.delete(f"{AGENT}/teacher-artifacts/{artifact['id']}").raise_for_status()


def run(tenant, query, user=None, *, recall=None, **fields):
    """A recall, and the run that followed it."""
    recall_id = tenant.recall(query, user, **recall or {})["recall_id"]
    return tenant.record(query, user, recall_id=recall_id, **fields)


def give_feedback(tenant):
    """Opens the gate of split, merge and prune."""
    tenant.feedback(tenant.record("Say hello"), 1)


def help_together(tenant, pair, times=2):
    for _ in range(times):
        run(tenant, " ".join(pair), recall={"max_memories": 2, "max_skills": 0}, outcome="success")


def two_chances_for_each_op(tenant):
    """Leaves learning paused, so that the test decides when each cycle runs."""
    configure(tenant, paused=True)
    for text in (*CLOSING, *UNITS, HANDBOOK, RECIPES, *PAIRS[0], *PAIRS[1]):
        tenant.remember(text)
    for pair in PAIRS:
        help_together(tenant, pair)
    for name, subject in (("fax", "Use to send a fax."), ("telex", "Use to book a squash court.")):
        tenant.author(name, subject, f"Dial the {name} line.")
        for user in "abc":
            tenant.feedback(run(tenant, subject, user, recall={"max_skills": 1, "max_memories": 0}), 0)


def backdate(server, tenant, table, column, days):
    with local_postgres(server.home, Settings().cache) as url:
        sql(
            url,
            f"UPDATE {table} SET {column} = {column} - interval '{days} days' WHERE tenant_id = '{tenant.id}'",
        )
