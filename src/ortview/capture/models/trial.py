"""Try one provider on one model: does it load, and does it run any node?"""

import tempfile
from pathlib import Path
from typing import NamedTuple

from ortview.capture import child
from ortview.capture.models import in_child, reasons
from ortview.capture.workload import Workload
from ortview.ort import providers
from ortview.reader.read import read


class Trial(NamedTuple):
    load_error: str | None
    took_nodes: bool


def try_provider(workload: Workload, timeout_s: float, preload: bool = True) -> Trial:
    provider = workload.settings.first_provider
    with tempfile.TemporaryDirectory(prefix="ortview-") as folder:
        raw, log = child.run(in_child.tried, workload, Path(folder), preload, timeout_s=timeout_s)
        if provider not in raw.loaded:
            return Trial(reasons.load_error(provider, log).detail, took_nodes=False)
        used = read([raw.path]).nodes["provider"]
    return Trial(None, took_nodes=providers.key(provider) in map(providers.key, used))
