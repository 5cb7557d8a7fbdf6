"""What a subject shows in a notebook's cell."""

import json
import sys
from typing import Any

from ortview.charts import style
from ortview.charts.svg import svg
from ortview.charts.timeline import MOST_BARS
from ortview.subjects.base import Subject

PLOTLY_TYPE = "application/vnd.plotly.v1+json"
# A saved notebook is indented, and JupyterLab adds a picture; together they stay under 1 MB.
_MOST_BYTES = 650_000


def bundle(subject: Subject) -> dict[str, Any]:
    """The figure, and a still picture for where it cannot run."""
    for most_bars in (MOST_BARS, 0):
        board = subject.board(most_bars)
        forms = {
            PLOTLY_TYPE: board.figure() | {"config": style.CONFIG},
            "image/svg+xml": svg(board),
        }
        if len(json.dumps(forms, indent=1)) <= _MOST_BYTES:
            break
    if "google.colab" in sys.modules:  # Colab knows only Plotly's own HTML
        from plotly.graph_objects import Figure

        return forms | dict(Figure(board.figure())._repr_mimebundle_())
    return forms
