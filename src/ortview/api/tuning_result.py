"""What `ortview.tune` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from ortview.capture.job import Job
from ortview.charts import style
from ortview.charts import tuning as charts
from ortview.charts.style import Spec
from ortview.experiments.attempt import SearchResult
from ortview.experiments.sweep import Size
from ortview.ort import session_code
from ortview.ort.settings import Settings
from ortview.render import console, documents, html, tuning_documents
from ortview.views import search, sweep
from ortview.views.blocks import Block, Code, Heading, muted
from ortview.views.recording import assumptions

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


@dataclass(frozen=True)
class _Result:
    blocks: list[Block]
    document: documents.Document
    figure: Spec
    settings: Settings
    model_path: str | None = None  # if not the model as given


class Tuning:
    """What `tune` tried, and the best of it. It prints as a table, and in a notebook as a chart."""

    def __init__(self, result: _Result, job: Job) -> None:
        self._result, self._job = result, job

    @property
    def code(self) -> str:
        """Python that creates a session with the best setting."""
        given = "model.onnx" if isinstance(self._job.model, bytes) else self._job.model.as_posix()
        return session_code.program(self._result.settings, self._result.model_path or given)

    def ranking(self) -> pl.DataFrame:
        """A row for each setting, change or size. `rank` is null unless `status` is "ok"."""
        document = self._result.document
        return pl.DataFrame(document["sweep"] or document["candidates"], infer_schema_length=None)

    def to_dict(self) -> dict[str, Any]:
        """What `ortview tune --format json` prints."""
        return {
            "schema": documents.SCHEMA,
            **self._result.document,
            "assumed_dims": self._job.inputs.assumed_dims,
            "made_up_inputs": list(self._job.inputs.assumed_values),
            "code": self.code,
        }

    def plot(self) -> "Figure":
        """Speed against error; or for a sweep, items a second against latency."""
        from ortview.notebook.plots import as_figure

        return as_figure(self._result.figure)

    def _blocks(self) -> list[Block]:
        blocks, inputs = list(self._result.blocks), self._job.inputs
        if assumed := assumptions(inputs.assumed_dims, inputs.assumed_values):
            blocks.append(muted(f"Assumed {assumed}. Change them with `--dim` and `--value`."))
        return [*blocks, Heading("Session code"), Code(self.code.split("\n"))]

    def __repr__(self) -> str:
        return console.plain(self._blocks())

    def _ipython_display_(self) -> None:
        """Two outputs: a frontend shows only one form of each."""
        from IPython.display import display

        chart = {"application/vnd.plotly.v1+json": self._result.figure | {"config": style.CONFIG}}
        table = {"text/html": html.for_notebook(self._blocks()), "text/plain": repr(self)}
        for output in (chart | {"text/plain": ""}, table):
            display(output, raw=True)  # type: ignore[no-untyped-call]


def of_search(result: SearchResult, job: Job) -> Tuning:
    path = result.saved.as_posix() if result.saved else None
    if result.best.changes_model and path is None:
        path = "best.onnx"
    figure = charts.speed_against_error(result)
    document = tuning_documents.search(result)
    return Tuning(_Result(search.view(result), document, figure, result.best.settings, path), job)


def of_sweep(
    sizes: list[Size], max_latency_us: float | None, job: Job, settings: Settings
) -> Tuning:
    result = _Result(
        sweep.view(sizes, max_latency_us),
        tuning_documents.sweep(sizes, max_latency_us),
        charts.throughput_against_latency(sizes, max_latency_us),
        settings,
    )
    return Tuning(result, job)
