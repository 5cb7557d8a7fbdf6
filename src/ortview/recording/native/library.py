"""Build the native watcher on first use, and say how to profile by hand where it cannot work."""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from ortview.core import strings
from ortview.core.errors import OrtviewError

SOURCE = Path(__file__).with_name("watcher.c")
FLAGS = (
    "-std=gnu11",
    "-D_GNU_SOURCE",
    "-O2",
    "-shared",
    "-fPIC",
    "-pthread",
    "-fvisibility=hidden",
)
SOURCES = sorted(SOURCE.parent.glob("*.c"))
_COMPILER_TIMEOUT_S = 60
_BY_PROGRAM = {
    "node": [
        "const options = { enableProfiling: true, profileFilePrefix: 'profiles/model' };",
        "const session = await ort.InferenceSession.create(path, options);",
        "session.endProfiling();  // before the program exits",
    ],
    "dotnet": [
        'options.ProfileOutputPathPrefix = "profiles/model";',
        "options.EnableProfiling = true;",
        "session.EndProfiling();  // before the program exits",
    ],
    "sherpa": [
        "# Put this line in a file, and give cpu:FILE as the provider.",
        "ProfilingFilePrefix=profiles/model",
    ],
}
_CPP = ['options.EnableProfiling(ORT_TSTR("profiles/model"));  // C++']


def _build(compiler: str, library: Path) -> None:
    library.parent.mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        made = Path(folder, library.name)
        command = [compiler, *FLAGS, "-o", str(made), *map(str, SOURCES), "-ldl"]
        done = subprocess.run(
            command, capture_output=True, timeout=_COMPILER_TIMEOUT_S, check=False
        )
        if done.returncode:
            message = strings.head(done.stderr.decode(errors="replace").strip(), 200)
            raise OrtviewError(f"its small C library did not compile ({message})")
        made.replace(library)


def library_path() -> Path:
    """Raises an error whose message says why native sessions cannot be profiled here."""
    if sys.platform != "linux" or platform.libc_ver()[0] != "glibc":
        raise OrtviewError("that works only on Linux with glibc")
    content = b"".join(path.read_bytes() for path in sorted(SOURCE.parent.glob("*.[ch]")))
    key = hashlib.sha256(content + ascii((platform.machine(), platform.libc_ver())).encode())
    library = platformdirs.user_cache_path("ortview-native") / f"watcher-{key.hexdigest()[:16]}.so"
    if library.exists():
        return library
    compiler = next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None)
    if compiler is None:
        raise OrtviewError("that needs a C compiler, and none is installed")
    try:
        _build(compiler, library)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise OrtviewError(f"its small C library could not be built ({error})") from error
    return library


def preloading_variables() -> dict[str, str]:
    """Give the variables that preload the watcher, after the program's own preloaded libraries."""
    library = str(library_path())
    if re.search(r"[\s:]", library):
        raise OrtviewError(f"LD_PRELOAD cannot hold the path {library}")
    return {
        "LD_PRELOAD": ":".join(filter(None, [os.environ.get("LD_PRELOAD"), library])),
        # AddressSanitizer would refuse to start behind any preloaded library.
        "ASAN_OPTIONS": f"verify_asan_link_order=0:{os.environ.get('ASAN_OPTIONS', '')}",
    }


def instructions(command: Sequence[str]) -> str:
    name = Path(command[0]).name.lower()
    known = [lines for start, lines in _BY_PROGRAM.items() if name.startswith(start)]
    if name.startswith("python"):
        known = [_BY_PROGRAM["sherpa"]]
    lines = "\n".join(f"    {line}" for line in (known or [_CPP])[0])
    return (
        "To profile a native session yourself, create the folder `profiles`, and turn profiling "
        f"on:\n{lines}\nThen run the program, and open the result with: ortview --app profiles"
    )
