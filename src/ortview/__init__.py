"""A viewer for ONNX Runtime profiles.

import ortview
p = ortview.load("profile.json")   # shows itself in a notebook
p.findings(); p.ops(); p.plot.timeline()
ortview.compare("before.json", "after.json")
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ortview.core.errors import OrtviewError
from ortview.core.version import __version__

if TYPE_CHECKING:
    from ortview.analysis.findings.finding import Finding
    from ortview.api.application import Application, ApplicationComparison
    from ortview.api.comparison import Comparison, compare
    from ortview.api.loading import load
    from ortview.api.profile import Profile
    from ortview.api.running import record, session
    from ortview.api.tuning import Tuning, tune
    from ortview.api.watching import watch

__all__ = [
    "Application",
    "ApplicationComparison",
    "Comparison",
    "Finding",
    "OrtviewError",
    "Profile",
    "Tuning",
    "__version__",
    "compare",
    "load",
    "record",
    "session",
    "tune",
    "watch",
]

# Imported on first use, so that `ortview --help` and the worker processes need no polars.
_HOMES = {
    "Application": "api.application",
    "ApplicationComparison": "api.application",
    "Comparison": "api.comparison",
    "Finding": "analysis.findings.finding",
    "Profile": "api.profile",
    "Tuning": "api.tuning",
    "compare": "api.comparison",
    "load": "api.loading",
    "record": "api.running",
    "session": "api.running",
    "tune": "api.tuning",
    "watch": "api.watching",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ortview' has no attribute {name!r}")
    return getattr(import_module(f"ortview.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(shell: Any) -> None:
    import_module("ortview.api.magic").register(shell)


# In a notebook, `import ortview` is enough for `%%ortview`.
if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    load_ipython_extension(_shell)
