"""Cost against cluster size as an SVG: a panel for each unit, a line through the medians, a bar for each range."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from bench.figures import Row

_WIDTH, _HEIGHT = 400, 280
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 320, 40, 232
# Told apart with any colour vision.
_COLOURS = ("#0072b2", "#d55e00", "#009e73")


def svg(rows: Sequence[Row]) -> str:
    """A row's measure is `Line: panel`."""
    units = list(dict.fromkeys(row.unit for row in rows))
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH * len(units)} {_HEIGHT}"'
        ' font-family="sans-serif" font-size="12" fill="#333">',
        '<rect width="100%" height="100%" fill="#fff"/>',
    ]
    for number, unit in enumerate(units):
        panel = _panel([row for row in rows if row.unit == unit])
        lines += [f'<g transform="translate({number * _WIDTH})">', *panel, "</g>"]
    return "\n".join([*lines, "</svg>", ""])


def ticks(largest: float) -> list[float]:
    """Round numbers from 0 to `largest` or just past it."""
    magnitude = 10 ** math.floor(math.log10(largest / 6))
    step = next(magnitude * factor for factor in (1, 2, 5, 10) if magnitude * factor * 6 >= largest)
    return [step * count for count in range(math.ceil(largest / step) + 1)]


def _panel(rows: Sequence[Row]) -> Iterator[str]:
    across = ticks(max(row.nodes for row in rows))
    up = ticks(max(value for row in rows for value in (*row.samples, row.at_most or 0)))

    def x(nodes: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * nodes / across[-1], 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * value / up[-1], 1)

    title = f"{rows[0].measure.partition(': ')[2].capitalize()} ({rows[0].unit})"
    yield _text(_LEFT, _TOP - 18, title, 'font-weight="bold" font-size="14"')
    yield _text((_LEFT + _RIGHT) / 2, _BOTTOM + 38, "Nodes", 'text-anchor="middle"')
    yield from (_text(x(tick), _BOTTOM + 18, f"{tick:,g}", 'text-anchor="middle"') for tick in across)
    for tick in up:
        yield f'<path d="M{_LEFT} {y(tick)}H{_RIGHT}" stroke="#e4e4e4"/>'
        yield _text(_LEFT - 6, y(tick) + 4, f"{tick:g}", 'text-anchor="end"')
    targets = {row.at_most: row.measure.partition(":")[0] for row in rows if row.at_most}
    for target, owner in targets.items():
        yield f'<path d="M{_LEFT} {y(target)}H{_RIGHT}" stroke="#666" stroke-dasharray="4"/>'
        yield _text(_LEFT + 4, y(target) + 14, f"{owner}'s target" if len(targets) > 1 else "Target", 'fill="#666"')
    for measure, colour in zip(dict.fromkeys(row.measure for row in rows), _COLOURS, strict=False):
        line = [row for row in rows if row.measure == measure]
        points = " ".join(f"{x(row.nodes)},{y(row.median)}" for row in line)
        yield f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>'
        for row in line:
            yield f'<path d="M{x(row.nodes)} {y(min(row.samples))}V{y(max(row.samples))}" stroke="{colour}"/>'
            yield f'<circle cx="{x(row.nodes)}" cy="{y(row.median)}" r="3" fill="{colour}"/>'
        yield _text(x(line[-1].nodes) + 8, y(line[-1].median) + 4, measure.partition(":")[0], f'fill="{colour}"')


def _text(x: float, y: float, text: str, style: str) -> str:
    return f'<text x="{x:g}" y="{y:g}" {style}>{escape(text)}</text>'
