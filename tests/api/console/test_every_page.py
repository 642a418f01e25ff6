"""Walks all the pages and forms as each kind of visitor."""

import pytest
from fastapi.routing import iter_route_contexts

from afterwit.api.console import router
from tests.api.console.support import ACTIONS, MARKUP, PAGES, Page, new_key

OPEN_TO_BOUND_KEYS = ("recall", "run?run={run}", "memories")


def statuses(browser, filled):
    return {address: browser.open(filled(address)).status for address in PAGES}


def posted(browser, filled, actions=ACTIONS, headers=None, **fields):
    return {
        browser.post(filled(address), data=ACTIONS[address] | fields, headers=headers).status_code
        for address in actions
    }


def test_every_route_is_walked():
    walked = {f"/console/{address.partition('?')[0]}" for address in (*PAGES, *ACTIONS)}
    others = {"", "/", "/sign-in", "/sign-out", "/console.css", "/icon.svg", "/{rest:path}"}

    paths = {route.path for route in iter_route_contexts(router.routes)}

    assert paths == walked | {f"/console{path}" for path in others}


def test_without_signing_in_nothing_is_shown_or_done(browser_with, filled):
    browser = browser_with()

    assert set(statuses(browser, filled).values()) == {401}
    assert posted(browser, filled, proof=browser.proof) == {401}


@pytest.mark.parametrize("scope", ["learn", "review", "admin"])
def test_a_page_needs_its_scope(browser_with, owner, filled, scope):
    browser = browser_with(new_key(owner, scope)["key"])

    assert statuses(browser, filled) == {page: 200 if PAGES[page] == scope else 403 for page in PAGES}
    assert browser.open().status == (403 if scope == "admin" else 200)


def test_a_key_that_cannot_review_is_offered_no_action_and_can_take_none(browser_with, owner, filled):
    browser = browser_with(new_key(owner, "learn", "admin")["key"])
    offered = {action for address in PAGES for action, _ in browser.open(filled(address)).forms}

    assert {action.partition("?")[0] for action in offered} == {"./sign-out", "./recall", "./memories"}
    assert posted(browser, filled, proof=browser.proof) == {403}


def test_a_key_that_is_bound_to_an_agent_is_held_to_it(browser_with, owner, filled):
    own, other = (browser_with(new_key(owner, agent_id=agent)["key"]) for agent in ("default", "other"))

    assert statuses(own, filled) == {page: 200 if page in OPEN_TO_BOUND_KEYS else 403 for page in PAGES}
    assert "bound to the agent" in own.open("memories", agent="other").text
    assert other.open(filled("run?run={run}")).status == 404
    assert "No memories yet" in other.open("memories", agent="default").text
    assert other.open().url.params["agent"] == "other"


def test_a_key_that_is_bound_to_a_user_sees_nothing_of_another(browser_with, owner, filled):
    owner.remember("Likes cocoa", "ann")
    browser = browser_with(new_key(owner, user_id="ann")["key"])
    memories, recall = browser.open("memories"), browser.open()

    assert "Likes cocoa" in memories.text
    assert "Likes tea" not in memories.text
    assert "Likes cocoa" in browser.submit(recall, "./recall?", task="Likes cocoa").text
    assert browser.open("memories", user=MARKUP).status == 403
    assert browser.submit(recall, "./recall?", task="Likes tea", user=MARKUP).status == 403
    assert browser.open(filled("run?run={run}")).status == 404


def test_another_tenant_finds_empty_pages_and_can_touch_nothing(console, filled):
    pages = {address: console.open(filled(address)) for address in PAGES}
    on_objects = [address for address in ACTIONS if "{" in address]

    assert {address: page.status for address, page in pages.items()} == {
        address: 404 if "{" in address else 200 for address in PAGES
    }
    assert not any("alert(1)" in page.text or "refunds" in page.text for page in pages.values())
    assert posted(console, filled, on_objects, proof=console.proof) == {404}


def test_a_forged_form_changes_nothing(browser_with, owner, filled):
    browser, another = browser_with(owner.key), browser_with(owner.key)
    before = owner.get("/v1/admin/audit")

    assert posted(browser, filled) == {403}
    assert posted(browser, filled, proof="é") == {403}
    assert posted(browser, filled, proof=another.proof) == {403}
    assert posted(browser, filled, headers={"Sec-Fetch-Site": "same-site"}, proof=browser.proof) == {403}
    assert {browser.post(page, data={"key": owner.key}).status_code for page in ("sign-in", "sign-out")} == {
        403
    }
    assert owner.get("/v1/admin/audit") == before
    assert browser.open().status == 200


def test_stored_markup_is_shown_as_text(browser_with, owner, filled):
    browser = browser_with(owner.key)
    pages = {address: browser.open(filled(address)) for address in PAGES}
    pages["recall"] = browser.submit(pages["recall"], "./recall", task=f"Likes tea {MARKUP}", user=MARKUP)
    pages["search"] = browser.open("memories", words=MARKUP, user=MARKUP, done=MARKUP)

    quiet = {address.partition("?")[0] for address, page in pages.items() if MARKUP not in page.text}
    assert quiet == {"overview", "review", "canaries", "packs", "backfills"}
    for page in pages.values():
        assert not [tag for tag, attributes in page.tags if tag == "script" or "onerror" in attributes]


def test_every_answer_forbids_scripts_frames_and_other_hosts(browser_with, owner, filled):
    browser = browser_with(owner.key)
    answers = [browser.get(filled(address)) for address in (*PAGES, "sign-in", "nowhere", "run")]

    for answer in answers:
        assert "default-src 'none'" in answer.headers["content-security-policy"]
        assert "frame-ancestors 'none'" in answer.headers["content-security-policy"]
        assert answer.headers["cache-control"] == "no-store"


@pytest.mark.parametrize(
    ("address", "status", "cause"),
    [
        ("no/such/page", 404, "The console has no such page."),
        ("run?run=ep_0", 404, "No such episode."),
        ("run?run=%00", 422, "must not contain NUL"),
        ("overview?agent=a+b", 422, "agent: String should match pattern"),
        ("overview?days=0", 422, "days: Input should be greater than or equal to 1"),
        ("memories?kind=rumour", 422, "kind: Input should be 'fact', 'preference' or 'lesson'"),
    ],
)
def test_an_error_is_a_styled_page_that_names_the_cause(console, address, status, cause):
    page = Page(console.get(address))
    [stylesheet] = [each["href"] for _, each in page.tags if each.get("rel") == "stylesheet"]

    assert page.status == status
    assert cause in page.text
    assert console.get(page.url.join(stylesheet)).headers["content-type"].startswith("text/css")
