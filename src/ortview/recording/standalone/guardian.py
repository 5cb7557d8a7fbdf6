"""Cleans up if ortview is killed: it ends the program, and deletes a folder of private data.

Its argument is the folder. ortview writes the program's pid to its standard input, with a minus
sign if that leads a process group, and "goodbye" when all went well. Standard library only.
"""

import os
import shutil
import signal
import sys
import time
from contextlib import suppress

_GRACE_S = 3


def _living_pids(folder: str) -> list[int]:
    """List the pids whose logs are fresh. The pid of an older log may have been reused."""
    logs = [entry for entry in os.scandir(folder) if entry.name.endswith(".log")]
    fresh = [log for log in logs if time.time() - log.stat().st_mtime < _GRACE_S]
    return [int(log.name.split("-")[0]) for log in fresh]


def main() -> None:
    folder, program = sys.argv[1], 0
    for line in sys.stdin:
        if line.strip() == "goodbye":
            return
        program = int(line)
    targets = [program] if program else []
    with suppress(OSError):
        targets += [pid for pid in _living_pids(folder) if program and pid != abs(program)]
    for number in (signal.SIGTERM, getattr(signal, "SIGKILL", signal.SIGTERM)):
        for target in targets:
            with suppress(OSError):
                os.kill(target, number)
        time.sleep(_GRACE_S if targets else 0.25)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
