"""What `tune` found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ortview.capture.job import Job
from ortview.charts import style
from ortview.charts.board import Board
from ortview.charts.style import Spec
from ortview.core.interface import option
from ortview.ort import session_code
from ortview.ort.settings import Settings
from ortview.render.documents import SCHEMA
from ortview.subjects.base import Figure, Section, Subject
from ortview.tuning.model import ModelResult
from ortview.tuning.program.whole import ProgramResult
from ortview.tuning.timing.sweep import Size
from ortview.tuning.views import charts, documents, program, search, sweep
from ortview.views.blocks import Block, Code, Heading, Table, muted
from ortview.views.colouring import ColourBy
from ortview.views.recording import assumptions


@dataclass
class TuningSubject(Subject):
    title: str
    lead: list[Block]
    details: list[Block]
    contents: dict[str, Any]
    figure: Spec
    code: str  # Python that makes the change
    sources: list[Path] = field(default_factory=list)

    @property
    def files(self) -> list[Path]:
        return self.sources

    def header(self, colour_by: ColourBy | None = None) -> list[Block]:
        return self.lead

    def summary(self, top: int | None, groupings: Sequence[str] = ()) -> list[Block]:
        rows = search.TOP if top is None else top
        details = [
            block.head(rows) if isinstance(block, Table) else block for block in self.details
        ]
        return [*self.lead, *details]

    def document(self, top: int | None = None) -> dict[str, Any]:
        return {"schema": SCHEMA, **self.contents, "code": self.code}

    def sections(self) -> list[Section]:
        figures = [Figure("the chart", self.figure)]
        return [
            Section("Results", "runs without the profiler", lambda _: self.details, lambda: figures)
        ]

    def board(self, most_bars: int) -> Board:
        return Board().add(*self.lead)


def _of_job(
    job: Job,
    blocks: tuple[list[Block], list[Block]],
    contents: dict[str, Any],
    figure: Spec,
    code: str,
) -> TuningSubject:
    (lead, details), inputs = blocks, job.inputs
    if assumed := assumptions(inputs.assumed_dims, inputs.assumed_values):
        flags = f"`{option('--dim')}` and `{option('--value')}`"
        details.append(muted(f"The inputs are synthetic ({assumed}). Change them with {flags}."))
    if code:
        details += [Heading("Session code"), Code(code.split("\n"))]
    contents |= {"assumed_dims": inputs.assumed_dims, "made_up_inputs": list(inputs.assumed_values)}
    return TuningSubject(
        job.graph.name, lead, details, contents, figure, code, list(map(Path, job.files))
    )


def _model_path(job: Job) -> str:
    return "model.onnx" if isinstance(job.model, bytes) else job.model.as_posix()


def of_search(found: ModelResult, job: Job) -> TuningSubject:
    best, code = found.search.best, ""
    # Code must not load a model that was never written.
    if found.saved or not best.changes_model:
        path = found.saved.as_posix() if found.saved else _model_path(job)
        code = session_code.program(best.settings, path)
    blocks, figure = (
        (search.lead(found), search.details(found)),
        charts.speed_against_error(found.search),
    )
    return _of_job(job, blocks, documents.search(found), figure, code)


def of_sweep(
    sizes: list[Size], max_latency_us: float | None, job: Job, settings: Settings
) -> TuningSubject:
    lead, *details = sweep.view(sizes, max_latency_us)
    figure = charts.throughput_against_latency(sizes, max_latency_us)
    code = session_code.program(settings, _model_path(job))
    return _of_job(job, ([lead], details), documents.sweep(sizes, max_latency_us), figure, code)


def of_program(result: ProgramResult, command: Sequence[str]) -> TuningSubject:
    searched = [model.result for model in result.models if model.result]
    return TuningSubject(
        result.app.name,
        program.lead(result),
        program.details(result, command),
        documents.program(result),
        charts.speed_against_error(searched[0])
        if searched
        else style.message("Nothing was timed."),
        program.permanent_code(result),
    )


def of_genai(found: ModelResult, name: str) -> TuningSubject:
    figure, code = charts.speed_against_error(found.search), search.genai_config(found.search)
    return TuningSubject(name, *search.for_genai(found), documents.search(found), figure, code)
