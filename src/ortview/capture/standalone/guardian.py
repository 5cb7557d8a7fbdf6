"""Ends a watched program if ortview itself is killed. Standard library only.

Arguments: the folder of the watchers' logs, the program's pid, and "group" if it leads one.
"""

import os
import shutil
import signal
import sys
import time
from contextlib import suppress

_GRACE_S = 3


def _living_pids(folder: str) -> list[int]:
    """A watcher writes several times per second. An older log's pid may have been reused."""
    logs = [entry for entry in os.scandir(folder) if entry.name.endswith(".log")]
    fresh = [log for log in logs if time.time() - log.stat().st_mtime < _GRACE_S]
    return [int(log.name.split("-")[0]) for log in fresh]


def main() -> None:
    if sys.stdin.buffer.read():  # ortview says goodbye, unless it was killed
        return
    folder, pid = sys.argv[1], int(sys.argv[2])
    targets = [-pid if "group" in sys.argv[3:] else pid]
    with suppress(OSError):
        targets += [other for other in _living_pids(folder) if other != pid]
    for number in (signal.SIGTERM, getattr(signal, "SIGKILL", signal.SIGTERM)):
        for target in targets:
            with suppress(OSError):
                os.kill(target, number)
        time.sleep(_GRACE_S)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
