"""An application, and a pair of them, as JSON."""

from dataclasses import asdict

from ortview.analysis.application import findings
from ortview.analysis.application import wall_time as tables
from ortview.analysis.application.application import App
from ortview.analysis.application.changes import (
    AppPair,
    function_changes,
    part_changes,
    service_change,
    wall_conclusion,
)
from ortview.analysis.application.wall_time import host, startup_functions, wall_time
from ortview.views.profile import document
from ortview.views.profile.document import SCHEMA, Document


def _wall_time(app: App) -> Document:
    spent = wall_time(app)
    return {
        "program": app.name,
        "wall_us": app.wall_us,
        "startup_us": spent.startup_us,
        "in_runs_us": spent.in_runs_us,
        "outside_us": spent.outside_us,
        "exit_status": app.exit_status,
        "clock": app.clock_note,
        "cpu_us": app.cpu_us,
        "is_live": app.is_live,
        "peak_rss_bytes": app.memory["rss_bytes"].max(),
    }


def summary(app: App, top: int | None = None) -> Document:
    return {
        "schema": SCHEMA,
        "application": _wall_time(app),
        "sessions": tables.sessions(app).to_dicts(),
        "host": host(app)[:top].to_dicts(),
        "warnings": [notice._asdict() for notice in app.warnings],
        "findings": list(map(asdict, findings.all_findings(app))),
        "startup_host": startup_functions(app)[:top].to_dicts(),
    }


def comparison(pairs: AppPair) -> Document:
    concluded = wall_conclusion(pairs)
    served = service_change(pairs) if pairs.are_services else None
    sessions = [
        {
            "name": name,
            "a_total_us": a and a.total_us,
            "b_total_us": b and b.total_us,
            "comparison": pair and document.comparison(pair),
        }
        for name, a, b, pair in pairs.sessions
    ]
    return {
        "schema": SCHEMA,
        "a": _wall_time(pairs.a),
        "b": _wall_time(pairs.b),
        "sessions": sessions,
        "verdict": concluded.verdict.value,
        "wall_ratio": concluded.ratio,
        "service": served
        and {
            "session": served.name,
            "median_us": list(map(float, served.medians_us)),
            "p99_us": list(map(float, served.p99s_us)),
            "runs_per_s": list(served.runs_per_s),
        },
        "host": function_changes(pairs).to_dicts(),
        "parts": part_changes(pairs).drop("session").to_dicts(),
        "caveats": [caveat._asdict() for caveat in concluded.caveats],
    }
