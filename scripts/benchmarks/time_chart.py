"""Draws series over time as an SVG, in panels one above another."""
from collections.abc import Sequence
from dataclasses import dataclass

WIDTH, LEFT, RIGHT, PANEL, GAP = 760, 48, 16, 100, 46
STYLE = """
text { font: 12px system-ui, sans-serif; fill: #566573 } .title { font-weight: 600; fill: #16212b }
rect { fill: #fff } .grid { stroke: #dde3e8 } polyline { fill: none; stroke-linejoin: round }
.measured { stroke: #12849e; stroke-width: 2 } .reference { stroke: #cf3f2a; stroke-dasharray: 5 4 }
.legend { fill: #cf3f2a }"""


@dataclass
class Panel:
    title: str
    top: float
    measured: Sequence[tuple[float, float]]
    reference_name: str
    reference: Sequence[tuple[float, float]]


def draw(panels: Sequence[Panel], seconds: float) -> str:
    def x_of(time: float) -> float:
        return LEFT + time / seconds * (WIDTH - LEFT - RIGHT)

    height = len(panels) * (PANEL + GAP) + 26
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {height}">',
             f"<style>{STYLE}</style>", '<rect width="100%" height="100%" rx="8"/>']
    for row, panel in enumerate(panels, start=1):
        base = row * (PANEL + GAP) - 8
        parts.append(f'<text class="title" x="{LEFT}" y="{base - PANEL - 12}">{panel.title}</text>')
        parts.append(f'<text class="legend" x="{WIDTH - RIGHT}" y="{base - PANEL - 12}" text-anchor="end">'
                     f"- - {panel.reference_name}</text>")
        for share in (0, 0.5, 1):
            y = base - share * PANEL
            parts.append(f'<path class="grid" d="M{LEFT} {y:g}H{WIDTH - RIGHT}"/>')
            parts.append(f'<text x="{LEFT - 8}" y="{y + 4:g}" text-anchor="end">{share * panel.top:g}</text>')
        for kind, series in (("reference", panel.reference), ("measured", panel.measured)):
            points = " ".join(f"{x_of(time):.0f},{base - value / panel.top * PANEL:.0f}" for time, value in series)
            parts.append(f'<polyline class="{kind}" points="{points}"/>')
    parts += [f'<text x="{x_of(time):.0f}" y="{height - 14}" text-anchor="middle">{time} s</text>'
              for time in range(0, int(seconds) + 1, 5)]
    return "\n".join([*parts, "</svg>", ""])
