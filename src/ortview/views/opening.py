"""Decide what kind of subject some files are, and open it.

Each kind is imported only when it is needed, so that a frontend can show progress at once.
`options` are the keyword arguments of `open_scope`.
"""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ortview.core.errors import OrtviewError, option
from ortview.core.files import user_path
from ortview.reader.folder import is_application

if TYPE_CHECKING:
    from ortview.analysis.profile.scope import Selection
    from ortview.reader.read import Progress
    from ortview.views.subject import Subject

_ONE_OTHER_APPLICATION = (
    "An application can be opened alone, or compared with one other application."
)


def is_folder(source: Any) -> bool:
    # Unlike Path.is_dir, this leaves a name that is too long for the reader to explain.
    return isinstance(source, str | os.PathLike) and os.path.isdir(user_path(source))  # noqa: PTH112


def is_recorded_folder(source: Any) -> bool:
    return is_folder(source) and is_application(user_path(source))


def _refuse_for_application(**options: Any) -> None:
    for name, value in options.items():
        if value not in (None, ()):
            flag = option(f"--{name.replace('_', '-')}")
            raise OrtviewError(f"{flag} is for one profile. Name the file of a session.")


def _without_layer_files(sources: Sequence[Any], options: dict[str, Any]) -> Sequence[Any]:
    """Move the second file of `--layers times.json info.json` from the sources to the option."""
    from ortview.reader.layer_files import is_layer_file

    if options.get("layers") and len(sources) > 1 and is_layer_file(sources[-1]):
        options["layers"] = [*options["layers"], sources[-1]]
        return _without_layer_files(sources[:-1], options)
    return sources


def open_one(
    sources: Sequence[Any], progress: "Progress | None" = None, as_app: bool = False, **options: Any
) -> "Subject":
    """Open an application, or a profile. The files of a profile become consecutive runs."""
    from ortview.views.subject import Subject

    if isinstance(sources[0], Subject):
        return sources[0]
    sources = _without_layer_files(sources, options)
    if not as_app and not any(map(is_recorded_folder, sources)):
        from ortview.analysis.profile.loading import open_scope
        from ortview.views.profile.subject import ProfileSubject

        return ProfileSubject(open_scope(sources, progress, **options))

    from ortview.analysis.application.folder import open_application
    from ortview.views.application.subject import ApplicationSubject

    _refuse_for_application(**options)
    if len(sources) > 1 and any(map(is_recorded_folder, sources)):
        raise OrtviewError(_ONE_OTHER_APPLICATION)
    return ApplicationSubject(open_application(sources, progress))


def open_two(
    sources: Sequence[Any],
    progress: "Progress | None" = None,
    as_app: bool = False,
    a_runs: "Selection" = None,
    b_runs: "Selection" = None,
    runs: "Selection" = None,
    min_change: float | None = None,
    **options: Any,
) -> "Subject":
    """Compare two profiles, two applications, or two selections of one profile's runs."""
    from ortview.analysis.comparison.pair import SIDES, SMALLEST_CHANGE, blamed_on, pair_of_runs
    from ortview.views.comparison.subject import ComparisonSubject
    from ortview.views.profile.subject import ProfileSubject

    if len(sources) > 2:
        raise OrtviewError("--a-runs and --b-runs need one or two profiles.")
    if list(sources) == ["-", "-"]:
        raise OrtviewError("Only one of the two profiles can come from standard input.")
    min_change = SMALLEST_CHANGE if min_change is None else min_change
    has_application = any(map(is_recorded_folder, sources))
    sides = []
    for side, source in zip(SIDES, sources, strict=False):
        with blamed_on(side):
            is_app = as_app or (has_application and is_folder(source))
            sides.append(open_one([source], progress, is_app, **options))
    scopes = [side.scope for side in sides if isinstance(side, ProfileSubject)]
    if len(scopes) == len(sides):
        a_runs, b_runs = (runs if own is None else own for own in (a_runs, b_runs))
        return ComparisonSubject(pair_of_runs(scopes, a_runs, b_runs, min_change))

    from ortview.analysis.application.changes import pair_applications
    from ortview.views.application.pair_subject import ApplicationComparisonSubject
    from ortview.views.application.subject import ApplicationSubject

    _refuse_for_application(runs=runs, a_runs=a_runs, b_runs=b_runs)
    apps = [side.app for side in sides if isinstance(side, ApplicationSubject)]
    if len(apps) != 2:
        raise OrtviewError(_ONE_OTHER_APPLICATION)
    return ApplicationComparisonSubject(pair_applications(apps[0], apps[1], min_change))


def open_one_or_two(
    sources: Sequence[Any],
    progress: "Progress | None" = None,
    as_app: bool = False,
    a_runs: "Selection" = None,
    b_runs: "Selection" = None,
    **options: Any,
) -> "Subject":
    """Compare exactly two sources, unless they are files of one application. Open others as one."""
    sources = _without_layer_files(sources, options)
    is_one_application = as_app and not all(map(is_folder, sources))
    if a_runs is None and b_runs is None and (len(sources) != 2 or is_one_application):
        return open_one(sources, progress, as_app, **options)
    return open_two(sources, progress, as_app, a_runs, b_runs, **options)


def open_first_runs(sources: Sequence[Any]) -> "Subject | None":
    """Open the start of one large profile, to show while the rest is read."""
    from ortview.analysis.profile.scope import Scope
    from ortview.reader.cache import preview
    from ortview.views.profile.subject import ProfileSubject

    trace = preview(sources)
    return ProfileSubject(Scope.of(trace)) if trace else None
