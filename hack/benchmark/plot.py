"""The results as one SVG file that needs nothing else: a row of bar charts for each scenario."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from hack.benchmark.figures import FIGURES, Figure, number
from hack.benchmark.results import Results, Spread
from hack.benchmark.schedulers import FLOOR, GANGSCHED, SCHEDULERS

_COLOURS = dict(zip(SCHEDULERS, ("#0072b2", "#e69f00", "#a6adb4"), strict=True))
_INK, _FAINT = "#1f2328", "#59636e"
_MARGIN, _NAMES, _PANEL, _BAR, _LINE = 20, 100, 205, 140, 22
_LEAST_PANELS = 4
_CURVE_WIDTH, _CURVE_HEIGHT, _CURVE_POINTS = 550, 80, 200


def svg(results: Results) -> str:
    root = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "font-family": "sans-serif", "font-size": "12"})
    SubElement(root, "title").text = "gangsched's benchmark"
    _draw(root, "rect", width="100%", height="100%", fill="white")
    y, panels = _MARGIN, _LEAST_PANELS
    for scenario, size in results.sizes().items():
        rows = {FIGURES[key]: row for key, row in results.summary(scenario).items() if FIGURES[key].plotted}
        names = [name for name in SCHEDULERS if any(name in row for row in rows.values())]
        _draw(root, "text", f"{scenario}: {size}", x=_MARGIN, y=y + 12, fill=_INK, font_size=14, font_weight="bold")
        y += 2 * _LINE
        for line, name in enumerate(names):
            _draw(root, "text", name, x=_MARGIN, y=y + line * _LINE + 12, fill=_INK)
        for column, (figure, row) in enumerate(rows.items()):
            _panel(root, _MARGIN + _NAMES + column * _PANEL, y, figure, {name: row[name] for name in names})
        y, panels = y + (len(names) + 1) * _LINE, max(panels, len(rows))
        runs = [run for run in results.runs if run.scenario == scenario and not run.problems]
        if curves := [run.series["resident_mib"] for run in runs if "resident_mib" in run.series]:
            _memory(root, _MARGIN + _NAMES, y, curves)
            y += _CURVE_HEIGHT + _LINE
    machine = results.machine
    for note in (
        "Bars are medians, and black lines span the runs. Less is better, except in pods a second.",
        f"{machine['processor']}; Kubernetes {machine['kubernetes']}; Python {machine['python']}",
    ):
        _draw(root, "text", note, x=_MARGIN, y=y, fill=_FAINT)
        y += 18
    width = 2 * _MARGIN + _NAMES + panels * _PANEL
    root.attrib |= {"width": str(width), "height": str(y), "viewBox": f"0 0 {width} {y}"}
    indent(root)
    return tostring(root, encoding="unicode") + "\n"


def _panel(root: Element, x: float, y: float, figure: Figure, row: dict[str, Spread]) -> None:
    _draw(root, "text", figure.label, x=x, y=y - 8, fill=_FAINT)
    unit = _BAR / (max(figure.target or 0, *(spread.high for spread in row.values())) or 1)
    for name, spread in row.items():
        median, low, high = (unit * value for value in spread)
        _draw(root, "rect", x=x, y=y, width=max(median, 1), height=16, fill=_COLOURS[name])
        _draw(root, "line", x1=x + low, x2=x + high, y1=y + 8, y2=y + 8, stroke=_INK, stroke_width=1.5)
        _draw(root, "text", number(spread.median), x=x + high + 5, y=y + 12, fill=_INK)
        y += _LINE
    if figure.target:
        at = x + unit * figure.target
        _draw(root, "line", x1=at, x2=at, y1=y - 7, y2=y - 1, stroke=_FAINT)
        _draw(root, "text", f"target {number(figure.target)}", x=at, y=y + 8, fill=_FAINT, font_size=10)


def _memory(root: Element, x: float, y: float, curves: list[list[float]]) -> None:
    _draw(root, "text", "Resident memory through each run, MiB", x=x, y=y - 8, fill=_FAINT)
    top, bottom = max(map(max, curves)), y + _CURVE_HEIGHT
    for level, at in ((top, y), (0, bottom)):
        _draw(root, "line", x1=x, x2=x + _CURVE_WIDTH, y1=at, y2=at, stroke=_COLOURS[FLOOR], stroke_width=0.5)
        _draw(root, "text", number(level), x=x + _CURVE_WIDTH + 5, y=at + 4, fill=_INK)
    for curve in curves:
        samples = curve[:: max(1, len(curve) // _CURVE_POINTS)]
        step = _CURVE_WIDTH / (len(samples) - 1)
        points = (f"{x + n * step:.1f},{bottom - _CURVE_HEIGHT * each / top:.1f}" for n, each in enumerate(samples))
        _draw(root, "polyline", points=" ".join(points), fill="none", stroke=_COLOURS[GANGSCHED], stroke_width=1.5)


def _draw(parent: Element, tag: str, text: str | None = None, **attributes: str | float) -> None:
    written = {
        name.replace("_", "-"): each if isinstance(each, str) else f"{each:g}" for name, each in attributes.items()
    }
    SubElement(parent, tag, written).text = text
