"""`ortview run` puts this folder first on PYTHONPATH, so that each interpreter is watched."""

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))


def _start_watching() -> None:
    import importlib.util

    folder = os.path.join(os.path.dirname(_HERE), "watcher")
    spec = importlib.util.spec_from_file_location(
        "_ortview_watcher", os.path.join(folder, "__init__.py"), submodule_search_locations=[folder]
    )
    if spec and spec.loader:
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        module.watch_this_process()


def _run_the_programs_own() -> None:
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


sys.path[:] = [path for path in sys.path if os.path.abspath(path) != _HERE]
try:
    _start_watching()
except Exception as error:  # the program matters more than its profile
    print(f"ortview: this process is not watched: {error!r}", file=sys.stderr)
_run_the_programs_own()
