"""One HTML file that holds its figures and Plotly itself, and may reach no network."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Literal

from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs

from romnet.formats.atomic import replacing


@dataclass(frozen=True, eq=False)
class Section:
    """All its text is shown as typed. Text inside a figure needs `style.literal`.

    Each 3D scene takes one of the 8 to 16 WebGL contexts that a browser gives a page.
    """

    heading: str
    text: str  # a blank line starts a paragraph
    figures: Sequence[Figure] = ()  # two a row; one with buttons or several scenes takes a row
    table: Sequence[Sequence[object]] | None = None  # rows, the header first
    tiles: Sequence[Sequence[str]] = ()  # (label, value) or (label, value, remark)
    tone: Literal["plain", "good", "bad"] = "plain"  # of the first paragraph


_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; "
    "img-src data: blob:"
)

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1f2933; background: white;
  max-width: 1120px; margin: 0 auto; padding: 24px 24px 64px; overflow-wrap: anywhere }
h1 { font-size: 28px; margin: 8px 0 }
h2 { font-size: 21px; margin: 36px 0 8px; padding-top: 20px; border-top: 1px solid #dde3e9 }
p { max-width: 54em; margin: 8px 0 }
nav { display: flex; flex-wrap: wrap; gap: 2px 18px; font-size: 14px }
nav a { color: #2166ac; text-decoration: none }
.good > p:first-of-type, .bad > p:first-of-type { max-width: none; font-size: 18px;
  padding: 12px 16px; border-left: 5px solid #1b7837; background: #edf7ef }
.bad > p:first-of-type { border-color: #b2182b; background: #fcefef }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(170px, 1fr));
  gap: 12px; margin: 16px 0 }
.tile { background: #f4f6f8; border-radius: 6px; padding: 12px 16px; font-size: 14px }
.tile b { display: block; font-size: 27px; line-height: 1.3 }
.tile small { color: #52606d; font-size: 13px }
.figures { display: flex; flex-wrap: wrap; gap: 16px 24px; margin: 16px 0 }
.figure { flex: 1 1 420px; min-width: 0 }
.figure.wide { flex-basis: 100% }
.table { overflow-x: auto }
table { border-collapse: collapse; margin: 12px 0; font-size: 14px; overflow-wrap: normal;
  font-variant-numeric: tabular-nums }
th, td { padding: 5px 0 5px 28px; text-align: right; border-bottom: 1px solid #e9edf1 }
th { border-color: #9aa5b1 }
tr > :first-child { text-align: left; padding-left: 0; white-space: nowrap }
tr > :nth-child(2):last-child { text-align: left }
@media print { nav { display: none } .figure, .tiles, table { break-inside: avoid } }
"""

# The scenes of one figure turn together. The wheel scrolls the page until a figure is pressed.
_SCRIPT = """
const config = {responsive: true, displaylogo: false, showSendToCloud: false};
for (const box of document.querySelectorAll(".figure")) {
  const {data, layout} = JSON.parse(box.nextElementSibling.textContent);
  const scenes = Object.keys(layout).filter(key => key.startsWith("scene"));
  let pressed = false;
  box.addEventListener("pointerdown", () => pressed = true, true);
  box.addEventListener("pointerleave", () => pressed = false);
  box.addEventListener("wheel", event => pressed || event.stopPropagation(), true);
  Plotly.newPlot(box, data, layout, config).then(() => {
    box.dataset.drawn = "yes";
    box.on("plotly_relayout", change => {
      const moved = scenes.filter(scene => change[scene + ".camera"]);
      if (scenes.length > 1 && moved.length === 1) {
        const camera = change[moved[0] + ".camera"];
        Plotly.relayout(box, Object.fromEntries(scenes.map(s => [s + ".camera", camera])));
      }
    });
  });
}
"""


def write_page(path: str | Path, title: str, sections: list[Section]) -> None:
    links = "".join(
        f'<a href="#section-{number}">{escape(section.heading)}</a>'
        for number, section in enumerate(sections)
    )
    body = "\n".join(_section(number, section) for number, section in enumerate(sections))
    page = f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{escape(title)}</title>
<style>{_STYLE}</style>
</head>
<body>
<h1>{escape(title)}</h1>
<nav>{links}</nav>
{body}
<script>{get_plotlyjs()}</script>
<script>{_SCRIPT}</script>
</body>
</html>
"""
    with replacing(Path(path)) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _section(number: int, section: Section) -> str:
    lead, *rest = (f"<p>{escape(text)}</p>" for text in section.text.split("\n\n"))
    parts = [f"<h2>{escape(section.heading)}</h2>", lead]
    if section.tiles:
        parts += ['<div class="tiles">', *(_tile(*tile) for tile in section.tiles), "</div>"]
    parts += rest
    if section.figures:
        parts += ['<div class="figures">', *map(_figure, section.figures), "</div>"]
    if section.table:
        header, *rows = section.table
        cells = _row("th", header) + "".join(_row("td", row) for row in rows)
        parts.append(f'<div class="table"><table>{cells}</table></div>')
    return f'<section id="section-{number}" class="{section.tone}">{"".join(parts)}</section>'


def _tile(label: str, value: str, remark: str = "") -> str:
    return (
        f'<div class="tile">{escape(label)}<b>{escape(value)}</b>'
        f"<small>{escape(remark)}</small></div>"
    )


def _row(tag: str, cells: Sequence[object]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(str(cell))}</{tag}>' for cell in cells)}</tr>"


def _figure(figure: Figure) -> str:
    wide = figure.layout.updatemenus or "xaxis3" in figure.layout or "scene2" in figure.layout
    data = figure.to_json().replace("<", "\\u003c")  # nothing in it can end its element
    return (
        f'<div class="figure{" wide" * bool(wide)}" style="height:{figure.layout.height or 380}px">'
        f'</div><script type="application/json">{data}</script>'
    )
