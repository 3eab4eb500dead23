"""Draws predicted against measured times, from what the tests of calibration print.

cargo test --test library calibration -- --nocapture --test-threads 1 |
    tools/python tools/plot_accuracy.py > docs/accuracy.svg
"""

import math
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

ROW = re.compile(r"(bow|c600) +(\S+) +(\S+) +measured +([\d.]+) us, predicted +([\d.]+) us")
SIDE, LEFT, TOP, PANEL_WIDTH, HEIGHT = 330, 70, 40, 430, 425
COLOURS = ["#0072b2", "#d55e00", "#009e73"]
BAND = 0.25


@dataclass(frozen=True)
class Point:
    """Times are in microseconds."""

    kind: str
    measured: float
    predicted: float


def text(x: float, y: float, words: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{more}>{words}</text>'


def dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" fill="{colour}" fill-opacity="0.75"/>'


def panel(title: str, points: list[Point]) -> Iterator[str]:
    """Both axes are logarithmic, and the same."""
    times = [time for point in points for time in (point.measured, point.predicted)]
    least, most = min(times) / 1.6, max(times) * 1.6

    def at(time: float) -> float:
        return SIDE * math.log(time / least) / math.log(most / least)

    over, under = at(least * (1 + BAND)), -at(least * (1 - BAND))
    corners = f"0,{SIDE} 0,{SIDE - over:.1f} {SIDE - over:.1f},0 {SIDE},0 {SIDE},{under:.1f}"
    yield f'<polygon points="{corners} {under:.1f},{SIDE}" fill="#e8e8e8"/>'
    yield f'<path d="M0,{SIDE}L{SIDE},0M0,0V{SIDE}H{SIDE}" fill="none" stroke="#666"/>'
    for tick in (first * 10**power for power in range(6) for first in (1, 3)):
        if least < tick < most:
            label = f"{tick} µs" if tick < 1000 else f"{tick // 1000} ms"
            x, y = at(tick), SIDE - at(tick)
            yield f'<path d="M{x:.1f},{SIDE}v4M0,{y:.1f}h-4" stroke="#666"/>'
            yield text(x, SIDE + 18, label) + text(-7, y + 4, label, "end")
    yield text(SIDE / 2, -16, title, more=' font-weight="bold" font-size="14"')
    yield text(SIDE / 2, SIDE + 40, "Measured")
    yield text(-SIDE / 2, -55, "Predicted", more=' transform="rotate(-90)"')
    yield text(SIDE, SIDE - 10, f"Grey: within {BAND:.0%}", "end")
    for row, kind in enumerate(dict.fromkeys(point.kind for point in points)):
        yield dot(18, 12 + 18 * row, COLOURS[row]) + text(28, 16 + 18 * row, kind, "start")
        for point in points:
            if point.kind == kind:
                yield dot(at(point.measured), SIDE - at(point.predicted), COLOURS[row])


def main() -> None:
    # The products are printed once for each choice of parameters, of which the first is drawn.
    points: dict[str, dict[tuple[str, str, str], Point]] = {"c600": {}, "bow": {}}
    for chip, kind, size, measured, predicted in ROW.findall(sys.stdin.read()):
        point = Point(kind, float(measured), float(predicted))
        points[chip].setdefault((kind, size, measured), point)
    if not all(points.values()):
        sys.exit("standard input lacks the lines that the tests of calibration print")

    size = f'width="{2 * PANEL_WIDTH}" height="{HEIGHT}"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">')
    print(f'<rect {size} fill="white"/>')
    titles = {"c600": "One batch of a model on a C600", "bow": "One product on a Bow"}
    for column, (chip, title) in enumerate(titles.items()):
        print(f'<g transform="translate({LEFT + column * PANEL_WIDTH},{TOP})">')
        print(*panel(title, list(points[chip].values())), "</g>", sep="\n")
    print("</svg>")


if __name__ == "__main__":
    main()
