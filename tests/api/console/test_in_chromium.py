"""What only a real browser can show: layout, the keyboard, dialogs and the content security policy at work."""

import shutil

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from tests.api.console.support import PAGES

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]

pytestmark = [
    pytest.mark.skipif(CHROMIUM is None, reason="There is no `chromium` on PATH."),
    pytest.mark.asyncio(loop_scope="module"),
]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def chromium():
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE) as browser,
    ):
        yield browser


@pytest_asyncio.fixture(loop_scope="module")
async def page(chromium, server, owner):
    """Signed in, by the keyboard."""
    async with await chromium.new_context(base_url=f"{server.url}/console/") as context:
        page = await context.new_page()
        await page.goto(f"{server.url}/console")
        await expect(page.get_by_label("API key")).to_be_focused()
        await page.keyboard.type(owner.key)
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("heading", level=1)).to_have_text("Agents")
        yield page


async def test_every_page_fits_a_phone_and_loads_cleanly_from_its_own_host(server, page, filled):
    requested, complaints, overflowing = [], [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    await page.set_viewport_size({"width": 360, "height": 700})

    for address in ("./", *PAGES):
        await page.goto(filled(address))
        if await page.evaluate("document.documentElement.scrollWidth") > 360:
            overflowing.append(address)

    assert overflowing == complaints == []
    assert {url.partition("/console/")[0] for url in requested} == {server.url}


async def test_the_colours_follow_the_system(page):
    async def background(scheme):
        await page.emulate_media(color_scheme=scheme)
        return await page.evaluate(
            "getComputedStyle(document.body).backgroundColor.match(/\\d+/g).map(Number)"
        )

    assert min(await background("light")) > 200
    assert max(await background("dark")) < 50


async def test_erasing_asks_first_and_needs_no_mouse(page, owner):
    owner.remember("Likes tea", agent="keyboard")
    await page.goto("memories?agent=keyboard")
    dialog = page.get_by_role("dialog", name="Erase this memory?")

    async def press(*keys):
        for key in keys:
            await page.keyboard.press(key)

    await press("Tab", "Enter", "Tab")  # The first link skips the navigation.
    await expect(page.get_by_label("Words")).to_be_focused()
    await page.get_by_role("button", name="Erase").focus()
    await press("Enter")
    await expect(dialog).to_be_visible()
    await press("Escape")
    await expect(dialog).to_be_hidden()
    assert owner.memories(agent_id="keyboard") == ["Likes tea"]

    await press("Enter", "Tab", "Tab", "Enter")

    await expect(page.get_by_role("status")).to_have_text("The memory is gone.")
    assert owner.memories(agent_id="keyboard") == []


async def test_a_script_that_found_its_way_into_a_page_would_not_run(page):
    await page.evaluate(
        "document.body.append(Object.assign(document.createElement('script'), {text: 'window.hasRun = true'}))"
    )

    assert await page.evaluate("window.hasRun") is None
