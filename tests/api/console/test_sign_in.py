import re
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from sqlalchemy import func, update

from afterwit.api.console import cookie
from afterwit.api.console.links import own_page
from afterwit.home import KEY_FILE
from afterwit.service import retention, sessions
from afterwit.service.access import hash_secret
from afterwit.store import tables
from tests.api.console.support import Browser, new_key
from tests.api.packs_support import backdate
from tests.api.support import everything_stored
from tests.server import BOOTSTRAP_KEY, eventually


def test_signing_in_leads_to_the_page_that_was_asked_for(browser_with, tenant):
    browser = browser_with()
    asked = browser.open("memories", agent="shop/eu", words="tea & milk")

    page = browser.submit(asked, "sign-in", key=f" {tenant.key}\n")

    assert (asked.status, page.status) == (401, 200)
    assert page.url == asked.url


@pytest.mark.parametrize("address", ["https://example.com", "//example.com", "./../v1", "./a\r\nb: c", None])
def test_no_form_can_lead_out_of_the_console(address):
    assert own_page(address) == "./"


def test_a_wrong_key_is_refused_with_the_reason_and_is_not_echoed(browser_with):
    page = browser_with().sign_in("aw_mistyped")

    assert page.status == 401
    assert "The key is unknown or has been revoked." in page.text
    assert "aw_mistyped" not in page.response.text


def test_a_blank_key_is_asked_for_again(browser_with):
    assert "Enter a key or a token." in browser_with().sign_in(" ").text


def test_the_bootstrap_key_signs_in_to_the_tenant_that_it_names(browser_with, tenant):
    assert "needs a tenant" in browser_with().sign_in(BOOTSTRAP_KEY).text
    assert f"Tenant {tenant.id}" in browser_with().sign_in(BOOTSTRAP_KEY, tenant=tenant.id).text


def test_a_key_cannot_name_another_tenant(browser_with, tenant):
    assert f"Tenant {tenant.id}" in browser_with().sign_in(tenant.key, tenant="local").text


def test_the_cookie_is_hidden_from_scripts_and_secure_behind_tls(browser_with, tenant):
    plain = browser_with().sign_in(tenant.key).response.history[0].headers["set-cookie"]
    proxied = browser_with().get("sign-in", headers={"X-Forwarded-Proto": "https"}).headers["set-cookie"]

    assert plain.split("; ")[1:] == ["HttpOnly", "SameSite=lax"]
    assert "Secure" in proxied


def test_neither_the_cookie_nor_the_database_nor_the_log_holds_the_key(server, tenant, console):
    token = console.cookies[cookie.NAME]
    kept = everything_stored(server, tenant) + server.log.read_text()

    assert "console.signed_in" in kept
    assert tenant.key not in token + kept
    assert token not in kept


def test_the_cookie_opens_no_rest_route_and_a_bearer_key_no_page(server, tenant, console):
    token = console.cookies[cookie.NAME]

    for headers in ({"Cookie": f"{cookie.NAME}={token}"}, {"Authorization": f"Bearer {token}"}):
        assert httpx.get(f"{server.url}/v1/agents", headers=headers).status_code == 401
    assert tenant.http.get("/console/").status_code == 401


def test_revoking_a_key_ends_its_sessions(browser_with, tenant):
    made = new_key(tenant)
    browser = browser_with(made["key"])
    assert browser.open().status == 200

    tenant.http.delete(f"/v1/admin/api-keys/{made['id']}").raise_for_status()

    assert "has been revoked" in browser.open().text


@pytest.mark.parametrize("table", ["sessions", "api_keys"])
def test_a_session_ends_when_it_or_its_key_expires(server, browser_with, tenant, table):
    browser = browser_with(new_key(tenant, expires_at="2100-01-01T00:00:00Z")["key"])
    assert browser.open().status == 200

    backdate(server, tenant, table, "expires_at", days=40_000)

    assert browser.open().status == 401


def test_retention_deletes_expired_sessions_and_no_others(server, services, browser_with, tenant):
    live, old = (browser_with(tenant.key).cookies[cookie.NAME] for _ in range(2))
    with services.core.database.transaction(tenant.id) as tx:
        is_old = tables.sessions.c.token_hash == hash_secret(old)
        tx.connection.execute(update(tables.sessions).where(is_old).values(expires_at=func.now()))

    retention.apply_retention(services.core, datetime.now(UTC), tenant.id)

    stored = everything_stored(server, tenant)
    assert (hash_secret(live) in stored, hash_secret(old) in stored) == (True, False)


def test_signing_out_makes_a_copy_of_the_cookie_worthless(browser_with, console):
    copy = browser_with()
    copy.cookies = console.cookies
    assert copy.open().status == 200

    console.submit(console.open(), "sign-out")

    assert copy.open().status == 401


def test_the_link_that_serve_prints_signs_in_one_browser(server, browser_with):
    address = eventually(lambda: re.search(r"^Console: (\S+)$", server.log.read_text(), re.MULTILINE))[1]
    first, second = browser_with(), browser_with()

    assert "Tenant local" in first.open(address).text
    assert "Tenant local" in first.open(address).text
    assert "This link has been used, or has expired." in second.open(address).text
    assert (server.home / KEY_FILE).read_text() not in server.log.read_text()


def test_a_link_from_another_replica_works_until_it_expires(services, browser_with, tenant, monkeypatch):
    fresh = sessions.issue_link(services.core, tenant.id, tenant.key)
    monkeypatch.setattr(sessions, "LINK_LIFETIME", timedelta(0))
    expired = sessions.issue_link(services.core, tenant.id, tenant.key)

    assert sessions.read_session(services.core, fresh) is None
    assert browser_with().open("sign-in", token=expired).status == 401
    assert f"Tenant {tenant.id}" in browser_with().open("sign-in", token=fresh).text


class _UnderPrefix(httpx.HTTPTransport):
    """A proxy that serves Afterwit at `/tools/afterwit`, and tells it nothing of that."""

    def handle_request(self, request):
        assert request.url.path.startswith("/tools/afterwit/console")
        url = request.url.copy_with(path=request.url.path.removeprefix("/tools/afterwit"))
        passed = httpx.Request(request.method, url, headers=request.headers, stream=request.stream)
        return super().handle_request(passed)


def test_it_works_behind_a_path_prefix(server, tenant):
    tenant.remember("The office closes at six.")
    with Browser(f"{server.url}/tools/afterwit", transport=_UnderPrefix()) as browser:
        agents = browser.submit(
            browser.open(f"{server.url}/tools/afterwit/console"), "sign-in", key=tenant.key
        )
        memories = browser.click(browser.click(agents, "default"), "Memories")

        assert "The memory is gone." in browser.submit(memories, "erase-memory").text
        assert [each.path for each in browser.cookies.jar] == ["/tools/afterwit/console"]
