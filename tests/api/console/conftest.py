from contextlib import ExitStack

import pytest

from tests.api.console.support import Browser, furnish


@pytest.fixture
def browser_with(server):
    """Gives a new browser, signed in if it is given a key."""
    with ExitStack() as held:

        def opened(key=None, **fields):
            browser = held.enter_context(Browser(server.url))
            if key:
                browser.sign_in(key, **fields)
            return browser

        yield opened


@pytest.fixture
def console(browser_with, tenant):
    return browser_with(tenant.key)


@pytest.fixture(scope="module")
def filled(owner, services):
    """Fills the ids of the owner's things into an address."""
    return furnish(owner, services)
