"""The only place that decides what an input is. Each kind imports only what it needs."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ortview.core.errors import OrtviewError
from ortview.core.extras import Extras
from ortview.core.files import is_model, user_path
from ortview.core.interface import option
from ortview.core.progress import progress_line
from ortview.reader.folder import Entry, is_application, profiles_in
from ortview.subjects.request import Pairing, Request

if TYPE_CHECKING:
    from ortview.analysis.scope import Scope
    from ortview.applications.application import App
    from ortview.reader.read import Progress
    from ortview.subjects.base import Subject


def folder_of(source: Any) -> Path | None:
    # Unlike Path.is_dir, this leaves a name that is too long for the reader to explain.
    if isinstance(source, str | os.PathLike) and os.path.isdir(user_path(source)):  # noqa: PTH112
        return user_path(source)
    return None


def _is_application(source: Any) -> bool:
    folder = folder_of(source)
    return hasattr(source, "app") or (folder is not None and is_application(folder))


def runs_a_model(request: Request) -> bool:
    return any(map(is_model, request.sources))


def profiles_to_pick_from(request: Request) -> list[Entry]:
    """Those in a folder that is not an application's."""
    folder = folder_of(request.sources[0]) if len(request.sources) == 1 else None
    if folder is None or request.as_app or is_application(folder):
        return []
    if request.is_pair:
        raise OrtviewError("--a-runs and --b-runs need one or two profiles.")
    return profiles_in(folder)


def preview(request: Request) -> "Subject | None":
    """The first runs of one large profile, to show while the rest is read."""
    if request.is_pair or request.as_app or request.runs:
        return None
    from ortview.analysis.scope import Scope
    from ortview.reader import opening
    from ortview.subjects.profile import ProfileSubject

    trace = opening.preview(request.sources)
    return ProfileSubject(Scope.of(trace)) if trace else None


def _refuse_model_options(request: Request, kind: str) -> None:
    for name in request.model_options:
        raise OrtviewError(f"{name} is for models, not for {kind}.")


def _application(sources: list[Any], progress: "Progress") -> "App":
    from ortview.applications.loading import open_application

    app: App | None = getattr(sources[0], "app", None)
    return app or open_application(sources, progress)


def _open_applications(request: Request, progress: "Progress") -> "Subject":
    from ortview.subjects.application import ApplicationSubject

    _refuse_model_options(request, "applications")
    for name in ("runs", "a_runs", "b_runs", *Extras._fields):
        if getattr(request.extras if name in Extras._fields else request, name) not in (None, ()):
            flag = option(f"--{name.replace('_', '-')}")
            raise OrtviewError(f"{flag} is for one profile. Name the file of a session.")
    sources = list(request.sources)
    is_whole = [_is_application(source) or bool(folder_of(source)) for source in sources]
    if len(sources) == 2 and (
        all(is_whole) or (request.as_app and request.pairing is Pairing.ALWAYS)
    ):
        from ortview.applications.pairing import pair_applications
        from ortview.comparison.pair import SMALLEST_CHANGE
        from ortview.comparison.sides import blamed_on
        from ortview.subjects.application_comparison import ApplicationComparisonSubject

        with blamed_on("A"):
            a = _application(sources[:1], progress)
        with blamed_on("B"):
            b = _application(sources[1:], progress)
        min_change = SMALLEST_CHANGE if request.min_change is None else request.min_change
        return ApplicationComparisonSubject(pair_applications(a, b, min_change))
    if request.pairing is Pairing.ALWAYS or (
        len(sources) > 1 and any(map(_is_application, sources))
    ):
        raise OrtviewError(
            "An application can be opened alone, or compared with one other application."
        )
    return ApplicationSubject(_application(sources, progress))


def _scope(sources: list[Any], request: Request, progress: "Progress") -> "Scope":
    from ortview.analysis.loading import open_scope

    scope: Scope | None = getattr(sources[0], "scope", None)
    return scope or open_scope(sources, None, request.extras, progress)


def _open_comparison(request: Request, progress: "Progress") -> "Subject":
    from ortview.comparison.pair import SMALLEST_CHANGE
    from ortview.comparison.sides import are_models, open_pair
    from ortview.subjects.comparison import ComparisonSubject

    if len(request.sources) > 2:
        raise OrtviewError("--a-runs and --b-runs need one or two profiles.")
    a, b = [*request.sources, None][:2]
    min_change = SMALLEST_CHANGE if request.min_change is None else request.min_change
    a_runs, b_runs = (
        request.runs if own is None else own for own in (request.a_runs, request.b_runs)
    )
    if are_models(a, b):
        from ortview.tuning.comparing import measured_pair

        if a_runs is not None or b_runs is not None:
            raise OrtviewError("Runs can be selected in profiles, not in models.")
        return ComparisonSubject(measured_pair(a, b, min_change=min_change, **request.running))
    _refuse_model_options(request, "profiles")
    if a == b == "-":
        raise OrtviewError("Only one of the two profiles can come from standard input.")
    open_b = None if b is None else lambda: _scope([b], request, progress)
    pair = open_pair(lambda: _scope([a], request, progress), open_b, a_runs, b_runs, min_change)
    return ComparisonSubject(pair)


def _record_model(request: Request) -> "Scope":
    from ortview.analysis.scope import Scope
    from ortview.capture.job import make_job
    from ortview.capture.models import recording

    job = make_job(request.sources[0])
    with progress_line() as line:
        trace = recording.record(job, recording.Plan(), None, line.say)
    return Scope.of(trace, request.runs, job.graph)


def open_subject(request: Request, progress: "Progress | None" = None) -> "Subject":
    """Without `progress`, slow work shows a line on standard error."""
    from ortview.analysis.loading import open_scope
    from ortview.subjects.base import Subject
    from ortview.subjects.profile import ProfileSubject

    if isinstance(request.sources[0], Subject) and not request.is_pair:
        return request.sources[0]
    if progress is None:
        with progress_line() as line:
            return open_subject(request, line.reading)
    if request.as_app or any(map(_is_application, request.sources)):
        return _open_applications(request, progress)
    if request.is_pair:
        return _open_comparison(request, progress)
    if len(request.sources) == 1 and runs_a_model(request):
        return ProfileSubject(_record_model(request))
    return ProfileSubject(open_scope(request.sources, request.runs, request.extras, progress))
