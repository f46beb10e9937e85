"""Draws a comparison as SVG: a panel of bars for each measure, on a linear scale from zero."""

from collections.abc import Iterator
from xml.sax.saxutils import escape

from comparison import MEASURES, Comparison, Measure
from contenders import Perdure
from tables import figure

DRAWN = ("throughput", "cpu", "memory", "step", "stored", "hop", "idle_memory", "first_run")
PANEL_WIDTH, PANEL_HEIGHT, BAR_LEFT, BAR_WIDTH, LINE = 420, 150, 100, 230, 22
# A bar that is this many times the next is cut short, or the others could not be told apart.
OUTLIER = 8
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #24292f } .title, text.ours { font-weight: 600 }
.page, .cut { fill: #fff } rect.peer { fill: #afb8c1 } rect.ours { fill: #0969da }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .page, .cut { fill: #0d1117 } rect.peer { fill: #59636e } rect.ours { fill: #4493f8 }
}"""


def panel(measure: Measure, values: dict[str, float]) -> Iterator[str]:
    *_, second, largest = sorted([0, *values.values()])
    full = second * 1.25 if len(values) > 2 and 0 < second * OUTLIER < largest else largest
    better = "more" if measure.more_is_better else "less"
    yield f'<text class="title" x="16" y="24">{escape(measure.title)} ({better} is better)</text>'
    for line, (name, value) in enumerate(values.items()):
        top, kind = 36 + line * LINE, "ours" if name == Perdure.name else "peer"
        width = max(1, BAR_WIDTH * min(1, value / full if full > 0 else 0))
        yield f'<text class="{kind}" x="16" y="{top + 13}">{name}</text>'
        yield f'<rect class="{kind}" x="{BAR_LEFT}" y="{top}" width="{width:.1f}" height="16"/>'
        if value > full:
            yield f'<path class="cut" d="M{BAR_LEFT + BAR_WIDTH - 18} {top - 1}h5l-6 18h-5z"/>'
        yield f'<text class="{kind}" x="{BAR_LEFT + width + 6:.1f}" y="{top + 13}">{figure(value)}</text>'


def chart_of(comparison: Comparison) -> str:
    drawn = [measure for measure in MEASURES if measure.key in DRAWN]
    width, height = 2 * PANEL_WIDTH, (len(drawn) + 1) // 2 * PANEL_HEIGHT + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img">',
        "<title>Perdure and its peers on workloads A to E</title>",
        f"<style>{STYLE}</style>",
        f'<rect class="page" width="{width}" height="{height}"/>',
    ]
    for place, measure in enumerate(drawn):
        parts.append(f'<g transform="translate({place % 2 * PANEL_WIDTH} {place // 2 * PANEL_HEIGHT})">')
        parts += [*panel(measure, comparison.medians(measure)), "</g>"]
    return "\n".join([*parts, "</svg>", ""])
