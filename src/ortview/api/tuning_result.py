"""What `ortview.tune` returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from ortview.candidates.declared import CANDIDATES
from ortview.capture.job import Job
from ortview.charts import style
from ortview.charts import tuning as charts
from ortview.charts.style import Spec
from ortview.experiments.ranking import Setting
from ortview.experiments.search import Found
from ortview.experiments.sweep import Size
from ortview.ort import session_code
from ortview.ort.settings import Settings
from ortview.render import console, documents, html, tuning_documents
from ortview.views import ranking, search, sweep
from ortview.views.blocks import Block, Code, Heading, advice, muted, warning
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


def of_ranking(settings: list[Setting], job: Job) -> Tuning:
    blocks = [
        *ranking.ranking(settings),
        advice("`--try all` also tries other settings, and rewrites."),
    ]
    document = tuning_documents.ranking(settings)
    return Tuning(_Result(blocks, document, charts.ranking(settings), settings[0].settings), job)


def of_search(found: Found, job: Job, max_error: float, saved: Path | None) -> Tuning:
    blocks, path = search.view(found, bool(job.inputs.assumed_values)), None
    is_rewritten = any(change.rewrite for change in found.best.changes)
    if saved:
        path = saved.as_posix()
        if is_rewritten:
            blocks.append(muted(f"Saved the best model as {path}."))
        else:
            blocks.append(warning(f"No rewrite was proven, so {path} is the model as given."))
    elif is_rewritten:
        path = "best.onnx"
        names = ",".join(one.name if one in CANDIDATES else one.group for one in found.best.changes)
        blocks.append(advice(f"To keep that model, use `--try {names} --save {path}`."))
    document = tuning_documents.search(found) | {"saved": saved and path}
    figure = charts.speed_against_error(found, max_error)
    return Tuning(_Result(blocks, document, figure, found.best.settings, path), job)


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
