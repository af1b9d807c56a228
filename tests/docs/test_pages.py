"""The guides stay short, and every link leads somewhere. The guides' manifests are tested with the cluster."""

from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import ADMIN_GUIDE, ROOT, USER_GUIDE, anchors, links

PAGES = [
    *(ROOT / name for name in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md", "helm/gangsched/README.md")),
    *sorted((ROOT / "docs").rglob("*.md")),
]


def broken_links(page):
    broken = []
    for link in links(page.read_text()):
        url = urlsplit(link)
        if url.scheme:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        if not target.exists() or (url.fragment and url.fragment not in anchors(target.read_text())):
            broken.append(link)
    return broken


@pytest.mark.parametrize(("guide", "limit"), [(USER_GUIDE, 2500), (ADMIN_GUIDE, 4500)], ids=["user", "admin"])
def test_a_guide_is_under_its_word_limit(guide, limit):
    assert len(guide.read_text().split()) < limit  # As `wc -w` counts, with manifests and output.


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_relative_link_resolves(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_a_broken_link(tmp_path):
    (tmp_path / "other.md").write_text("# A gang's `spec`\n\n```sh\n# a comment\n```\n")
    page = tmp_path / "page.md"
    page.write_text(
        "# Here\n"
        "[good](other.md#a-gangs-spec) [`good`](#here) [outside](https://example.com/gone) `[code](gone.md)`\n"
        "[no file](gone.md) ![no image](gone.png) [no\nheading](#there) [in code](other.md#a-comment)\n"
    )
    assert broken_links(page) == ["gone.md", "gone.png", "#there", "other.md#a-comment"]
