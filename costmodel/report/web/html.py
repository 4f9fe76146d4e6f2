"""A report as one self-contained web page: no scripts, and nothing to fetch."""

from __future__ import annotations

from jinja2 import Environment, PackageLoader, StrictUndefined

from costmodel import __version__
from costmodel.report.document import Report, number
from costmodel.report.render import cell_text, numeric_columns, printable
from costmodel.report.web import plotting
from costmodel.report.web.pictures import Bar, Cards


def render_html(report: Report) -> str:
    """In ASCII, with character references, so that no terminal's or shell's encoding can spoil it."""
    environment = Environment(
        loader=PackageLoader("costmodel.report.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "cell_text": cell_text, "numeric_columns": numeric_columns}
    page = environment.get_template("page.html").render(
        title=report.title,
        blocks=[(type(block).__name__, block) for block in report.blocks],
        version=__version__,
        plotting=plotting,
        share=_share,
    )
    return printable(page).encode("ascii", "xmlcharrefreplace").decode() + "\n"


def _share(bar: Bar, row: Cards) -> int:
    """As a percentage of the longest bar in its unit."""
    longest = max(other.value or 0 for card in row.cards for other in card.bars if other.unit == bar.unit)
    return round(100 * (bar.value or 0) / longest) if longest else 0
