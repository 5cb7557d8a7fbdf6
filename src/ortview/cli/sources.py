"""Open what a command names, with progress on standard error."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ortview.cli.options import refuse_given
from ortview.core.errors import OrtviewError
from ortview.core.extras import NO_EXTRAS, Extras
from ortview.core.files import is_model, user_path
from ortview.core.progress import progress_line

if TYPE_CHECKING:
    from ortview.analysis.scope import Scope
    from ortview.applications.application import App
    from ortview.comparison.pair import Pair


def scope_of(
    profiles: Sequence[str], runs: str | None = None, extras: Extras = NO_EXTRAS
) -> "Scope":
    from ortview.analysis.loading import open_scope

    if len(profiles) == 1 and is_model(profiles[0]):
        from ortview.api.running import record

        return record(profiles[0])._scope.select(runs)
    with progress_line() as line:
        return open_scope(profiles, runs, extras, line.reading)


def pair_of(
    a: str,
    b: str | None,
    a_runs: str | None,
    b_runs: str | None,
    min_change: float | None = None,
    extras: Extras = NO_EXTRAS,
) -> "Pair":
    from ortview.comparison.pair import SMALLEST_CHANGE
    from ortview.comparison.sides import are_models, open_pair

    if are_models(a, b):
        from ortview.api.model_comparison import measured_pair

        if a_runs or b_runs:
            raise OrtviewError("Runs can be selected in profiles, not in models.")
        return measured_pair(a, b)
    if a == b == "-":
        raise OrtviewError("Only one of the two profiles can come from standard input.")
    return open_pair(
        lambda: scope_of([a], extras=extras),
        None if b is None else lambda: scope_of([b], extras=extras),
        a_runs,
        b_runs,
        SMALLEST_CHANGE if min_change is None else min_change,
    )


def folder_among(paths: Sequence[str]) -> Path | None:
    """The folder, if that is all that was named."""
    # Unlike Path.is_dir, this leaves a name that is too long for the reader to explain.
    if len(paths) == 1 and os.path.isdir(user_path(paths[0])):  # noqa: PTH112
        return user_path(paths[0])
    return None


def names_an_application(paths: Sequence[str], as_app: bool = False) -> bool:
    """With `as_app`, or a folder that `run` wrote. Options about one profile are then refused."""
    from ortview.reader.folder import is_application

    folder = folder_among(paths)
    if not as_app and not (folder and is_application(folder)):
        return False
    refuse_given(["runs", "a_runs", "b_runs", *Extras._fields], "is for one profile: name its file")
    return True


def application_of(paths: Sequence[str]) -> "App":
    from ortview.applications.loading import open_application

    with progress_line() as line:
        return open_application(paths, line.reading)
