"""Make a provider write its layers' times while it is recorded, and collect them."""

from pathlib import Path

from ortview.capture.models.session_process import Workload
from ortview.ort import providers
from ortview.ort.settings import Settings

# It is stored in one event of the profile.
_LARGEST_BYTES = 16 << 20


def switched_on(workload: Workload, folder: Path) -> tuple[Workload, list[Path]]:
    """And the files to expect. A provider whose switch the user has set is left alone."""
    table, files = dict(workload.settings.providers), []
    for provider, options in table.items():
        switch = providers.about(provider).layer_switch
        if switch and not switch.keys() & options.keys():
            path_key, name = list(switch.items())[-1]
            files.append(folder / name)
            table[provider] = {**options, **switch, path_key: str(files[-1])}
    return workload.with_change(Settings(table)) if files else workload, files


def collected(files: list[Path]) -> dict[str, str]:
    written = [path for path in files if path.is_file()]
    return {
        path.name: path.read_text("utf-8", "replace")
        for path in written
        if path.stat().st_size <= _LARGEST_BYTES
    }
