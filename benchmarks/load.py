"""Keep the machine busy."""

import subprocess
import sys
from contextlib import contextmanager

from ortview.core.processes import usable_cores


@contextmanager
def busy_loops(per_core):
    command = [sys.executable, "-c", "while True: pass"]
    loops = [subprocess.Popen(command) for _ in range(per_core * usable_cores())]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()
