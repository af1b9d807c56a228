"""Reading the manual's Markdown."""

import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[2]
USER_GUIDE = ROOT / "docs/user-guide.md"
ADMIN_GUIDE = ROOT / "docs/admin-guide.md"

_FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
_HEADING = re.compile(r"^#+ (.+)$", re.MULTILINE)


def manifests(text):
    """Each fenced block of YAML."""
    return [body for language, body in _FENCED.findall(text) if language in ("yaml", "yml")]


def section(page, title):
    """The text under a second-level heading."""
    _, found, rest = page.read_text().partition(f"\n## {title}\n")
    assert found, f"{page.name} has no section {title!r}"
    return rest.partition("\n## ")[0]


def links(text):
    """The target of each link and image outside code."""
    prose = re.sub(r"`[^`]*`", "", _FENCED.sub("", text))
    return re.findall(r"\]\(([^)\s]+)[^)]*\)", prose) + re.findall(r"^\[[^]]+\]: (\S+)", prose, re.MULTILINE)


def anchors(text):
    """The anchors that GitHub gives to the headings. A repeated heading gets a number."""
    titles = _HEADING.findall(_FENCED.sub("", text))
    counts = Counter(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)
    return {f"{slug}-{number}" if number else slug for slug, count in counts.items() for number in range(count)}
