"""Try one provider on one model: does it load, and does it do the work?"""

import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from ortview.analysis import hotspots, placement
from ortview.analysis.scope import Scope
from ortview.capture import child, jobs, reasons
from ortview.capture.settings import Settings
from ortview.ort import providers
from ortview.reader.read import read

_RUNS = 2


class Trial(NamedTuple):
    load_error: str | None
    took_nodes: bool
    cpu_share: float  # of the last run, in real work on the CPU
    cpu_ops: list[str]
    outputs: list[list[Any]]  # of each run


def try_provider(settings: Settings, feeds: jobs.Feeds, timeout_s: float) -> Trial:
    provider = next(iter(settings.providers))
    with tempfile.TemporaryDirectory(prefix="ortview-") as folder:
        arguments = settings, feeds, _RUNS, Path(folder), True
        raw, log = child.run(jobs.profiled, *arguments, timeout_s=timeout_s)
        if provider not in raw.loaded:
            return Trial(reasons.load_error(provider, raw.build, log).detail, False, 1, [], [])
        scope = Scope.of(read([raw.path]), -1)
    on_cpu = placement.work_on_cpu(scope)
    used = map(providers.key, hotspots.by_provider(scope)["provider"])
    return Trial(
        load_error=None,
        took_nodes=providers.key(provider) in used,
        cpu_share=float(on_cpu["self_us"].sum()) / max(scope.runs["dur_us"][0], 1),
        cpu_ops=on_cpu["op"].unique(maintain_order=True).to_list(),
        outputs=raw.outputs,
    )
