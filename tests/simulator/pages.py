"""Reads a report's HTML without a browser."""

from html.parser import HTMLParser
from pathlib import Path

_VOID = ("meta", "wbr")


class Element:
    def __init__(self, tag="", attributes=()):
        self.tag, self.attributes, self.children = tag, dict(attributes), []

    def __getitem__(self, attribute):
        return self.attributes[attribute]

    @property
    def text(self):
        return "".join(each if isinstance(each, str) else each.text for each in self.children)

    @property
    def own_text(self):
        return "".join(each for each in self.children if isinstance(each, str)).strip()

    def descendants(self):
        for child in self.children:
            if isinstance(child, Element):
                yield child
                yield from child.descendants()

    def all(self, tag, name=None):
        """The elements within it, if they have this class or id."""
        return [
            each
            for each in self.descendants()
            if each.tag == tag and name in (None, each.attributes.get("id"), *each.attributes.get("class", "").split())
        ]


class Page(Element):
    def __init__(self, path):
        super().__init__()
        _Parser(self).feed(Path(path).read_text("utf-8"))
        self.tags = {each.tag for each in self.descendants()}
        self.attribute_names = {name for each in self.descendants() for name in each.attributes}

    def table(self, name):
        """Each row's cells, by its title."""
        [table] = self.all("table", name)
        rows = table.all("tbody")[0].all("tr")
        return {row.all("th")[0].own_text: [cell.text for cell in row.all("td")] for row in rows}

    def queues(self):
        """For each queue and figure, a cell for each setting."""
        found = {}
        for row in self.all("table", "queues")[0].all("tbody")[0].all("tr"):
            figures, cells = [each.text for each in row.all("th", "figure")], [each.text for each in row.all("td")]
            step = len(cells) // len(figures)
            found[row.all("th")[0].own_text] = {
                name: cells[at * step : (at + 1) * step] for at, name in enumerate(figures)
            }
        return found


class _Parser(HTMLParser):
    def __init__(self, root):
        super().__init__()
        self._open = [root]

    def handle_starttag(self, tag, attributes):
        self._open[-1].children.append(element := Element(tag, attributes))
        if tag not in _VOID:
            self._open.append(element)

    def handle_endtag(self, tag):
        assert self._open.pop().tag == tag

    def handle_data(self, data):
        self._open[-1].children.append(data)
