"""Writes the report: one page that needs no other file, with its plots and numbers beside it."""

from base64 import b64encode
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from ringtrue.study.evaluation.results import Results
from ringtrue.study.report.cells import cell, heading
from ringtrue.study.report.drawing import to_svg
from ringtrue.study.report.export import write_numbers
from ringtrue.study.report.plots import PLOTS


def write_report(results: Results, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    write_numbers(results, folder)
    images = {}
    for plot in PLOTS:
        svg = to_svg(plot(results.tables))
        (folder / f"{plot.__name__}.svg").write_bytes(svg)
        images[plot.__name__] = b64encode(svg).decode()
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    templates.globals.update(cell=cell, heading=heading, images=images)
    html = templates.get_template("page.html").render(results=results)
    page = folder / "report.html"
    page.write_text(html, encoding="utf-8", errors="backslashreplace")
    return page
