"""What `tune` found, as a subject and as JSON."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ortview.analysis.comparison.measured import Metric
from ortview.core.errors import option
from ortview.core.ort import session_code
from ortview.core.ort.settings import Settings
from ortview.recording.model.job import Job
from ortview.render import figures
from ortview.render.blocks import Block, Code, Figure, Heading, Table, muted
from ortview.render.figures import Spec
from ortview.tuning.attempt import Attempt, SearchResult, Status
from ortview.tuning.model import ModelResult
from ortview.tuning.program.choosing import Trial
from ortview.tuning.program.whole import ProgramResult
from ortview.tuning.timing.sweep import Size, best_size
from ortview.tuning.views import charts, program, search, sweep
from ortview.views.profile.colouring import ColourBy
from ortview.views.profile.document import SCHEMA, Document
from ortview.views.profile.recording import assumptions
from ortview.views.subject import Section, Subject


def _finite(error: float | None) -> float | None:
    return None if error is None or math.isinf(error) else error


def _attempt(attempt: Attempt, rank: int | None, result: SearchResult) -> Document:
    is_untried = bool(attempt.changes) and attempt.was_not_reached
    first = attempt if attempt.changes or not result.timed else result.timed[0]
    rounds_us = first.first_timing.rounds_us if first.first_timing else []
    row = {
        "provider": attempt.settings.first_provider,
        "threads": attempt.settings.threads,
        "status": Status.SKIPPED.value if is_untried else attempt.status.value,
        "detail": "the search ended first" if is_untried else attempt.detail,
        "rounds_us": [b_us if attempt.changes else a_us for a_us, b_us in rounds_us],
        "cpu_us": result.cpu_us(attempt),
        "input_ranges": {name: list(ends) for name, ends in attempt.input_ranges.items()} or None,
        "rank": rank,
        "median_us": result.run_us(attempt),
        "changes": attempt.names,
        **dict.fromkeys(("ratio", "ratio_interval", "verdict", "max_error", "cosine", "error")),
        "outputs": None,
        "removed_inputs": list(attempt.removed_inputs),
        "sensitive_nodes": {
            node: _finite(error)
            for change in attempt.changes
            for node, error in change.sensitive_nodes.items()
        },
    }
    if not attempt.changes:
        row |= {"ratio": 1.0, "ratio_interval": [1.0, 1.0]}
        return row | {"max_error": 0.0, "cosine": 1.0, "error": 0.0}
    if attempt.estimate:
        row["ratio"], row["ratio_interval"] = attempt.ratio, list(attempt.estimate.interval)
        row["verdict"] = str(attempt.verdict)
    if check := attempt.outputs:
        row["outputs"] = [output._asdict() for output in check.differences]
        if check.is_complete or check.changes_results:
            row["max_error"] = _finite(check.error_by(Metric.MAX))
            row["cosine"], row["error"] = check.cosine, _finite(check.error)
    return row


def _candidates(result: SearchResult) -> list[Document]:
    ranked = result.ranked
    titles = {attempt.title for _, attempt in ranked}
    others = [attempt for attempt in result.attempts if attempt.title not in titles]
    return [_attempt(one, rank, result) for rank, one in [*ranked, *((None, a) for a in others)]]


def _trials(trials: list[Trial]) -> list[Document]:
    return [
        {
            "changes": [attempt.names for attempt in choice],
            "passed": judgement.passed,
            "detail": judgement.reason,
            "changed_lines": len(judgement.changed_lines),
        }
        for choice, judgement in trials
    ]


def search_document(found: ModelResult) -> Document:
    result = found.search
    return {
        "best": _attempt(result.best, 1, result),
        "candidates": _candidates(result),
        "checks": _trials(found.trials),
        "saved": found.saved.as_posix() if found.saved else None,
        "model_changed": result.best.changes_model,
        "interrupted": result.was_interrupted,
    }


def _size(size: Size) -> Document:
    return {
        "dims": {size.dim: size.size},
        "median_us": size.percentile_us(50),
        "p95_us": size.percentile_us(95),
        "items_per_s": size.items_per_s,
        "runs": size.runs,
        "detail": size.error,
    }


def sweep_document(sizes: list[Size], max_latency_us: float | None) -> Document:
    best = best_size(sizes, max_latency_us)
    return {"best": best and _size(best), "sweep": list(map(_size, sizes))}


def program_document(result: ProgramResult) -> Document:
    sessions = []
    for model in result.models:
        found, chosen = model.result, result.choice.get(model.name)
        sessions.append(
            {
                "name": model.name,
                "best": _attempt(chosen, 1, found) if found and chosen and chosen.changes else None,
                "candidates": _candidates(found) if found else [],
                "detail": model.why_not,
            }
        )
    proof, shared, whole = result.proof, result.shared, None
    if proof and proof.estimate:
        ratio, interval = proof.estimate
        whole = {"ratio": ratio, "ratio_interval": list(interval), "rounds": proof.rounds}
        whole |= {"baseline_us": proof.a.wall_us, "cpu_us": [proof.a.cpu_us, proof.b.cpu_us]}
    return {
        "sessions": sessions,
        "program": whole,
        "checks": _trials(result.trials),
        "together": {shared.title: shared.estimate.ratio} if shared.estimate else {},
        "failure": result.failure,
        "saved": result.saved.as_posix() if result.saved else None,
        "interrupted": result.was_interrupted,
    }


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
        charts = [Figure(self.figure)]
        return [
            Section("Results", "runs without the profiler", lambda _: self.details, lambda: charts)
        ]

    def overview(self, most_bars: int) -> list[Block]:
        return [*self.lead, Figure(self.figure), *self.summary(None)[len(self.lead) :]]

    def overview_figure(self, most_bars: int) -> Spec:
        return self.figure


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
    return _of_job(job, blocks, search_document(found), figure, code)


def of_sweep(
    sizes: list[Size], max_latency_us: float | None, job: Job, settings: Settings
) -> TuningSubject:
    lead, *details = sweep.view(sizes, max_latency_us)
    figure = charts.throughput_against_latency(sizes, max_latency_us)
    code = session_code.program(settings, _model_path(job))
    return _of_job(job, ([lead], details), sweep_document(sizes, max_latency_us), figure, code)


def of_program(result: ProgramResult, command: Sequence[str]) -> TuningSubject:
    searched = [model.result for model in result.models if model.result]
    return TuningSubject(
        result.app.name,
        program.lead(result),
        program.details(result, command),
        program_document(result),
        charts.speed_against_error(searched[0])
        if searched
        else figures.message("Nothing was timed."),
        program.permanent_code(result),
    )


def of_genai(found: ModelResult, name: str) -> TuningSubject:
    figure, code = charts.speed_against_error(found.search), search.genai_config(found.search)
    return TuningSubject(name, *search.for_genai(found), search_document(found), figure, code)
