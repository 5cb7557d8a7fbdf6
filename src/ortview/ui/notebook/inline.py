"""What a result shows in a notebook's cell: its text as HTML, and its charts as Plotly figures."""

import json
import sys
from itertools import groupby
from typing import Any

from ortview.render import console, figures, html
from ortview.render.blocks import Block, Figure
from ortview.render.figures import Spec
from ortview.render.svg import svg
from ortview.views.profile.timeline import MOST_BARS
from ortview.views.subject import Subject

_PLOTLY_TYPE = "application/vnd.plotly.v1+json"
# A saved notebook is indented, and JupyterLab adds a picture. Together they stay under 1 MB.
_MOST_BYTES = 650_000

Bundle = dict[str, Any]  # the forms of one output, by their MIME types


def figure_bundle(spec: Spec) -> Bundle:
    """Give a figure, and a still picture of it for nbconvert and for GitHub."""
    forms = {_PLOTLY_TYPE: spec | {"config": figures.CONFIG}, "image/svg+xml": svg(spec)}
    if "google.colab" in sys.modules:  # Colab knows only Plotly's own HTML
        from plotly.graph_objects import Figure as PlotlyFigure

        forms |= PlotlyFigure(spec)._repr_mimebundle_()
    return forms


def text_bundle(blocks: list[Block]) -> Bundle:
    return {"text/html": html.for_notebook(blocks), "text/plain": console.plain(blocks)}


def outputs(subject: Subject) -> list[Bundle]:
    """Give an output for each chart, and one for each stretch of text between the charts."""
    for most_bars in (MOST_BARS, 0):
        bundles: list[Bundle] = []
        for _, alike in groupby(subject.overview(most_bars), lambda one: isinstance(one, Figure)):
            blocks = list(alike)
            charts = [figure_bundle(block.spec) for block in blocks if isinstance(block, Figure)]
            bundles += charts or [text_bundle(blocks)]
        if len(json.dumps(bundles, indent=1)) <= _MOST_BYTES:
            break
    return bundles


def show(bundles: list[Bundle]) -> None:
    from IPython.display import display

    for bundle in bundles:
        display(bundle, raw=True)  # type: ignore[no-untyped-call]
