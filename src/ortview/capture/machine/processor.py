"""This machine's processor, as far as it decides how fast int8 is."""

import platform
from functools import cache
from pathlib import Path

from ortview.core.facts import Processor

_LINUX_CPU_INFO = Path("/proc/cpuinfo")
_INT8_FLAGS = {
    "avx512_vnni": "VNNI",
    "avx_vnni": "VNNI",
    "amx_int8": "AMX",
    "asimddp": "dot product",
    "i8mm": "I8MM",
}


@cache
def this_processor() -> Processor:
    if not _LINUX_CPU_INFO.exists():
        return Processor(platform.machine())
    words = set(_LINUX_CPU_INFO.read_text(errors="replace").split())
    instructions = dict.fromkeys(name for flag, name in _INT8_FLAGS.items() if flag in words)
    return Processor(platform.machine(), list(instructions))
