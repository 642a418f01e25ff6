from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import PAGES, REPOSITORY, Page


def broken_links(page):
    def resolves(link):
        target = page.path.parent / unquote(link.path) if link.path else page.path
        return target.exists() and (not link.fragment or link.fragment in Page(target).anchors)

    return [link for link in page.links if not urlsplit(link).scheme and not resolves(urlsplit(link))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    assert broken_links(page) == []


def test_a_missing_file_picture_or_heading_is_noticed(tmp_path):
    path = tmp_path / "page.md"
    path.write_text("## 1. The `key`\n[a](#1-the-key) [b](page.md#lock) [c](gone.md) ![d](gone.png)")

    assert broken_links(Page(path)) == ["page.md#lock", "gone.md", "gone.png"]


def test_the_readme_leads_to_every_page():
    linked = {REPOSITORY / urlsplit(link).path for link in Page(REPOSITORY / "README.md").links}

    assert [page.name for page in PAGES if page.path not in linked] == ["README"]
