"""A browser with no engine: it keeps cookies, follows links and submits the forms that a page really has."""

from html.parser import HTMLParser

import httpx

from tests.api import packs_support
from tests.api.trials_support import configure, start_canary

MARKUP = '<script>alert(1)</script>"><img src=x onerror=alert(2)></textarea>'
TASK, RULE = "Refund the order of a late parcel", "Refunds must quote the returns policy"


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.response, self.status, self.url = response, response.status_code, response.url
        self.tags, self.links, self.forms, self._words, self._link = [], [], [], [], None
        self.feed(response.text)

    @property
    def text(self):
        return " ".join("".join(self._words).split())

    def link(self, label):
        return next(self.url.join(address) for address, words in self.links if label in "".join(words))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append((tag, attributes))
        if tag == "a":
            self._link = []
            self.links.append((attributes["href"], self._link))
        elif tag == "form":
            self.forms.append((attributes["action"], {}))
        elif tag == "input" and attributes.get("type") == "hidden":
            self.forms[-1][1][attributes["name"]] = attributes["value"]

    def handle_endtag(self, tag):
        if tag == "a":
            self._link = None

    def handle_data(self, data):
        self._words.append(data)
        if self._link is not None:
            self._link.append(data)


class Browser(httpx.Client):
    def __init__(self, url, **options):
        super().__init__(base_url=f"{url}/console/", follow_redirects=True, timeout=60, **options)

    def open(self, address="", **query):
        return Page(self.get(address, params=query or None))

    def click(self, page, label):
        return self.open(page.link(label))

    def submit(self, page, action, **fields):
        """Sends the first form whose address holds `action`."""
        address, hidden = next(form for form in page.forms if action in form[0])
        return Page(self.post(page.url.join(address), data=hidden | fields))

    def sign_in(self, key, **fields):
        return self.submit(self.open("sign-in"), "sign-in", key=key, **fields)

    @property
    def proof(self):
        return self.open("sign-in").forms[0][1]["proof"]


def new_key(tenant, *scopes, **limits):
    return tenant.post("/v1/admin/api-keys", {"name": "console", "scopes": scopes or ["learn"], **limits})


def furnish(tenant, services):
    """Something for every page, with markup in each text that is stored. Gives the pages' addresses."""
    start_canary(services, tenant)
    run = tenant.record_failure(
        f"{TASK} {MARKUP}",
        RULE,
        session_id=MARKUP,
        messages=[{"role": MARKUP, "content": MARKUP}],
        tool_calls=[{"name": MARKUP, "arguments": {MARKUP: MARKUP}, "result": MARKUP}],
        metadata={MARKUP: MARKUP},
    )
    tenant.record(MARKUP, MARKUP)
    written = tenant.author("markup", MARKUP, f"Write {MARKUP}")
    tenant.remember(f"The office closes at six {MARKUP}")
    memory = tenant.remember(f"Likes tea {MARKUP}", MARKUP)
    tenant.learn()
    configure(tenant, paused=True)
    schedule = {"agent_id": "default", "last_hours": 1, "cron": "0 3 1 1 *"}
    ids = {
        "run": run,
        "skill": written["skill_id"],
        "rule": tenant.get(f"/v1/skills/{written['skill_id']}")["bullets"][0]["id"],
        "changeset": written["changeset_id"],
        "pack": packs_support.active(tenant)["pack_id"],
        "memory": memory,
        "schedule": tenant.post("/v1/backfill-schedules", schedule)["id"],
        "backfill": tenant.post("/v1/backfills", {"agent_id": "default", "until": "2001-01-01T00:00Z"})["id"],
    }
    return lambda address: address.format(**ids)


PAGES = {
    "overview": "learn",
    "recall": "learn",
    "runs": "review",
    "run?run={run}": "learn",
    "skills": "learn",
    "skill?skill={skill}": "learn",
    "rule?skill={skill}&rule={rule}": "learn",
    "memories": "learn",
    "review?status=all": "review",
    "changeset?changeset={changeset}": "review",
    "canaries": "learn",
    "packs": "learn",
    "pack?pack={pack}": "review",
    "backfills": "review",
}
"""Each with the scope that it needs."""
ACTIONS = {
    "learn-now": {},
    "retry": {},
    "roll-back-skill?skill={skill}": {"version": 1},
    "decide?changeset={changeset}": {"approve": "true"},
    "edit-memory?memory={memory}": {"content": "Likes coffee"},
    "approve-memory?memory={memory}": {},
    "erase-memory?memory={memory}": {},
    "roll-back-pack?pack={pack}": {},
    "start-backfill": {},
    "cancel-backfill?backfill={backfill}": {},
    "schedule-backfill": {"last_hours": 2, "cron": "0 4 * * *"},
    "pause-schedule?schedule={schedule}": {"paused": "true"},
    "remove-schedule?schedule={schedule}": {},
}
"""Each with a valid form. All need `review`."""
