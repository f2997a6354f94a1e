"""Draws rows as the chart of docs/performance.md."""

import math
from html import escape

from .compare import Row
from .report import grouped, verdict

COLOURS = {"win": "#2a7f62", "tie": "#8a8f98", "loss": "#c8452f"}


def chart(rows: list[Row]) -> str:
    """A bar for each ratio and a line for its spread, on a log scale from 1."""
    width, left, right, step = 760, 230, 710, 17
    logs = [math.log2(ratio) for row in rows for ratio in (row["lowest"], row["highest"]) if ratio]
    low, high = math.floor(min([-1, *logs])), math.ceil(max([1, *logs]))

    def x(ratio: float | None) -> float:
        return round(left + (right - left) * (math.log2(ratio or 1) - low) / (high - low), 1)

    def text(at: float, y: int, content: str, style: str = "") -> str:
        return f'<text x="{at}" y="{y}" {style}>{escape(content)}</text>'

    marks = [text(10, 20, "Peer's cost / Wakeful's cost. Right of 1x, Wakeful is cheaper.")]
    y = 44
    for title, group in grouped(rows, lambda row: f"{row['platform']}: {row['peer']}").items():
        y += step + 6
        marks.append(text(10, y, title, 'font-weight="bold"'))
        for row in group:
            y += step
            ratio = row["ratio"] or 1
            colour = COLOURS[verdict(ratio)]
            marks += [
                text(22, y, row["workload"]),
                f'<path d="M{x(1)} {y - 4}H{x(ratio)}" stroke="{colour}" stroke-width="11"/>',
                f'<path d="M{x(row["lowest"])} {y - 4}H{x(row["highest"])}" stroke="#222"/>',
                text(max(x(1), x(row["highest"])) + 6, y, f"{ratio:.2f}"),
            ]
    grid = [f'<rect width="{width}" height="{y + step}" fill="white"/>']
    for ratio in (2.0**power for power in range(low, high + 1)):
        colour = "#222" if ratio == 1 else "#ddd"
        grid.append(f'<path d="M{x(ratio)} 52V{y + 6}" stroke="{colour}"/>')
        grid.append(text(x(ratio), 46, f"{ratio:g}x", 'text-anchor="middle"'))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{y + step}" '
        'font-family="sans-serif" font-size="12">'
    )
    return "\n".join([opening, *grid, *marks, "</svg>\n"])
