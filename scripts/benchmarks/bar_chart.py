"""Draws groups of labelled bars as an SVG, each group on a scale of its own."""
from collections.abc import Mapping
from html import escape

WIDTH, LEFT, LONGEST, ROW, HEADING = 760, 96, 570, 20, 36
STYLE = """
text { font: 12px system-ui, sans-serif; fill: #566573 } .title { font-weight: 600; fill: #16212b }
rect { fill: #fff } .bar { fill: #b6c2cc } .own { fill: #12849e }"""


def draw(groups: Mapping[str, Mapping[str, float]], own: str, unit: str) -> str:
    parts, y = [], 0
    for title, bars in groups.items():
        y += HEADING
        parts.append(f'<text class="title" x="16" y="{y - 10}">{escape(title)}</text>')
        for name, value in sorted(bars.items(), key=lambda bar: bar[1]):
            length = value / max(bars.values()) * LONGEST
            parts += [f'<text x="16" y="{y + 11}">{escape(name)}</text>',
                      f'<rect class="{"own" if name == own else "bar"}" x="{LEFT}" y="{y}" width="{length:.0f}" '
                      'height="14"/>',
                      f'<text x="{LEFT + length + 6:.0f}" y="{y + 11}">{value:.1f} {unit}</text>']
            y += ROW
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {y + 10}">',
                      f"<style>{STYLE}</style>", '<rect width="100%" height="100%" rx="8"/>', *parts, "</svg>\n"])
