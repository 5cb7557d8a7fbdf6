"""Try one provider on one model: does it load, and does it do the work?"""

import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from ortview.analysis import hotspots, placement
from ortview.analysis.scope import Scope
from ortview.capture import child, in_child, reasons
from ortview.capture.workload import Workload
from ortview.ort import providers
from ortview.reader.read import read


class Trial(NamedTuple):
    load_error: str | None
    took_nodes: bool
    cpu_share: float  # of the last run, in real work on the CPU
    cpu_ops: list[str]
    outputs: list[dict[str, Any]]  # of each run


def try_provider(workload: Workload, timeout_s: float, preload: bool = True) -> Trial:
    provider = workload.settings.first_provider
    with tempfile.TemporaryDirectory(prefix="ortview-") as folder:
        arguments = workload, Path(folder), preload
        (raw, outputs), log = child.run(in_child.tried, *arguments, timeout_s=timeout_s)
        if provider not in raw.loaded:
            return Trial(reasons.load_error(provider, log).detail, False, 1, [], [])
        scope = Scope.of(read([raw.path]), -1)
    on_cpu = placement.work_on_cpu(scope)
    used = map(providers.key, hotspots.by_provider(scope)["provider"])
    return Trial(
        load_error=None,
        took_nodes=providers.key(provider) in used,
        cpu_share=float(on_cpu["self_us"].sum()) / max(scope.runs["dur_us"][0], 1),
        cpu_ops=on_cpu["op"].unique(maintain_order=True).to_list(),
        outputs=outputs,
    )
