"""A profile or a comparison as one page that needs no other file, and no network."""

import base64
import hashlib
from pathlib import Path

import jinja2
from markupsafe import Markup

from ... import layout, units
from ...context import Context
from ...document import Code, Document, Property, Table
from . import changes, dataflow, explorer, flame, links, opening, plots, source

_FRAME = (
    '<iframe title="gpuprof report" sandbox="allow-scripts" srcdoc="{}" style="width: 100%; '
    'height: 760px; border: 1px solid #8884; border-radius: 8px; resize: vertical"></iframe>'
)

# The templates are compiled at import, before a profiled program can shadow the modules it takes.
_FOLDER = Path(__file__).parent
_STYLE_FILES = ("page.css", "findings.css", "flame.css")
_STYLE = Markup("".join((_FOLDER / name).read_text(encoding="utf-8") for name in _STYLE_FILES))
_SCRIPT_FILES = ("page.js", "table.js", "roofline.js", "flame.js")
_SCRIPT = Markup("".join((_FOLDER / name).read_text(encoding="utf-8") for name in _SCRIPT_FILES))
_SCRIPT_HASH = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_FOLDER),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters.update(seconds=units.seconds, plain=layout.plain, printable=layout.printable)
_ENVIRONMENT.filters["shorten"] = lambda text, width: layout.shorten(layout.printable(text), width)
_ENVIRONMENT.filters["blocks"] = changes.blocks
_ENVIRONMENT.tests.update(
    table=lambda part: isinstance(part, Table),
    code=lambda part: isinstance(part, Code),
    property=lambda part: isinstance(part, Property),
)
_ENVIRONMENT.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
_PAGE, _PARTS = map(_ENVIRONMENT.get_template, ("page.html", "parts.html"))
_FINDINGS, _FLAME = map(_ENVIRONMENT.get_template, ("findings.html", "flame.html"))


def render(document: Document, context: Context) -> str:
    """The words and tables are the document's. The pictures are drawn from the context's runs."""
    rows = context.ranked("apply")
    measured = list(context.runs.measured.items())
    # The table of an estimate may hold a copy of the CPU run, without a busy machine's delays.
    # Pictures that lead to its rows must be drawn from that copy.
    tabled = list(zip(context.runs.measured, context.runs.records, strict=False))
    headed = [section for section in document.sections if section.heading]
    parts = _PARTS.make_module({"links": links.Links(rows, context)})
    return _PAGE.render(
        parts=parts,
        head=opening.head(document, context.runs),
        advice=[section for section in headed if section.kind == "advice"],
        sections=[section for section in headed if section.kind in ("detail", "problem")],
        findings=Markup(_FINDINGS.render(parts=parts, findings=document.findings)),
        flames=Markup(_FLAME.render(flames=flame.draw(rows, context))),
        data=explorer.data(rows, context),
        listings=source.listings(rows, context),
        graph=dataflow.draw(*tabled[-1], rows, context),
        rooflines=[plot for each in tabled for plot in plots.rooflines(*each, rows, context)],
        memories=[plot for each in measured if (plot := plots.memory(*each))],
        style=_STYLE,
        script=_SCRIPT,
        script_hash=_SCRIPT_HASH,
    )


def framed(page: str) -> str:
    """Wrap the page for a notebook, so that it cannot touch the notebook's styles and scripts."""
    return str(Markup(_FRAME).format(page))
