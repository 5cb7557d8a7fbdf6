"""An application's tables. Columns are only ever added."""

import polars as pl

from ortview.applications.application import App
from ortview.applications.wall_time import wall_time
from ortview.core.cache import cached

_SESSIONS = pl.Schema(
    {
        "name": pl.String(),
        "file": pl.String(),
        "pid": pl.Int64(),
        "runs": pl.Int64(),
        "total_us": pl.Int64(),
        "median_us": pl.Float64(),
        "share": pl.Float64(),
        "startup_us": pl.Int64(),
        "provider": pl.String(),
        "gil_wait_us": pl.Int64(),
        "failed_runs": pl.Int64(),
        "p99_us": pl.Float64(),
    }
)


@cached
def sessions(app: App) -> pl.DataFrame:
    """`share` is of the wall time, in which overlapping runs count once."""
    rows = [
        (
            session.name,
            session.file,
            session.pid,
            len(session.runs),
            session.total_us,
            session.runs["dur_us"].median(),
            part_us / max(app.wall_us, 1),
            session.created and session.created[1],
            next(iter(session.providers), None),
            session.gil_wait_us,
            session.failed_runs,
            session.runs["dur_us"].quantile(0.99, "linear"),
        )
        for session, part_us in zip(app.sessions, wall_time(app).by_session_us, strict=True)
    ]
    return pl.DataFrame(rows, _SESSIONS, orient="row")


def runs(app: App) -> pl.DataFrame:
    """Every run of every session, on the application's clock."""
    tables = [
        session.runs.select(
            pl.lit(session.name).alias("session"), pl.int_range(pl.len()).alias("run"), pl.all()
        )
        for session in app.sessions
    ]
    return pl.concat(tables).sort("start_us", maintain_order=True) if tables else pl.DataFrame()
