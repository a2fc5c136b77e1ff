"""The side-by-side results as Markdown, and as the chart."""

from typing import Any, NamedTuple
from xml.sax.saxutils import escape

from measure import figure, table

PEERS = ("mem0", "MemPalace")


class Measure(NamedTuple):
    key: str
    title: str
    more_is_better: bool = False


MEASURES = (
    Measure("recall_p50_ms", "Recall p50 (ms)"),
    Measure("recall_p95_ms", "Recall p95 (ms)"),
    Measure("context_p50_ms", "`context` p50, beside the peers' search (ms)"),
    Measure("write_ms", "Durable write (ms)"),
    Measure("turns_a_second", "Turns made searchable a second", more_is_better=True),
    Measure("start_ms", "Start to first answer (ms)"),
    Measure("peak_mb", "Peak memory (MB)"),
)


def ratios(speed: dict[str, dict[str, float]]) -> dict[str, float]:
    """Return how many times better memwell is than the better peer, on each measure."""
    peers = [speed[name] for name in PEERS if name in speed]
    if "memwell" not in speed or not peers:
        return {}
    return {
        key: min((peer[key] / speed["memwell"][key]) ** (-1 if more else 1) for peer in peers)
        for key, _, more in MEASURES
    }


def markdown(results: dict[str, Any]) -> str:
    parts = [f"{results['machine']}. Versions: {', '.join(results['versions'])}."]
    if quality := results["quality"]:
        counts = results["questions"]
        head = ["Evidence recall@10", *(f"{name} ({n} questions)" for name, n in counts.items())]
        rows = [[name, *(f"{sets[each]:.3f}" for each in counts)] for name, sets in quality.items()]
        parts.append(table(head, rows))
    if speed := results["speed"]:
        against = results["ratios"]
        head = [f"One history of {results['turns']} turns", *speed]
        rows = [
            [title, *(figure(each[key]) for each in speed.values())]
            + ([f"{figure(against[key])}x"] if against else [])
            for key, title, _ in MEASURES
        ]
        parts.append(table(head + ["Against the better peer"] * bool(against), rows))
    parts.append(
        "This measures retrieval, not answers. No system used an LLM. memwell's write returns "
        "before the turn is embedded, and the peers' after. memwell's ranking weights were fitted "
        "on BEAM."
    )
    return "\n\n".join(parts) + "\n"


_PANEL, _LABEL, _BAR, _ROW, _COLUMNS = 290, 80, 150, 20, 3
_CHARTED = ("recall_p50_ms", "write_ms", "start_ms")


def chart(results: dict[str, Any]) -> str:
    """Draw a row of quality panels and a row of speed panels. Every bar starts at zero."""
    quality, speed = results["quality"], results["speed"]
    by_set = {name: {s: quality[s][name] for s in quality} for name in results["questions"]}
    by_measure = {
        m.title: {s: speed[s][m.key] for s in speed} for m in MEASURES if m.key in _CHARTED
    }
    shapes, top = [], 8
    for heading, panels, count, full in (
        ("Evidence recall@10: longer is better", by_set, len(quality), 1.0),
        ("Time: shorter is better", by_measure, len(speed), None),
    ):
        if count:
            shapes.append(_text(16, top + 18, heading, 'font-size="15" font-weight="bold"'))
            for column, (title, values) in enumerate(panels.items()):
                shapes += _panel(16 + column * _PANEL, top + 42, title, values, full)
            top += 66 + count * _ROW
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_COLUMNS * _PANEL + 20} {top}" '
        'font-family="system-ui, sans-serif" font-size="12" fill="#1f2328" role="img">\n'
        "<title>memwell beside its peers</title>\n"
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )


def _panel(
    left: int, top: int, title: str, values: dict[str, float], full: float | None
) -> list[str]:
    shapes = [_text(left, top, title, 'font-weight="bold"')]
    for row, (name, value) in enumerate(values.items(), 1):
        y, width = top + row * _ROW, max(1, _BAR * value / (full or max(values.values())))
        colour = "#0969da" if name == "memwell" else "#afb8c1"
        shapes += [
            _text(left, y, name),
            f'<rect x="{left + _LABEL}" y="{y - 11}" width="{width:.1f}" height="14" '
            f'fill="{colour}"/>',
            _text(left + _LABEL + width + 5, y, figure(value)),
        ]
    return shapes


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(text)}</text>'
