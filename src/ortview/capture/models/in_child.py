"""What runs in the child process."""

import importlib
import pkgutil
import re
import statistics
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ortview.capture.models.generating import generate
from ortview.capture.models.ort_log import plain_message
from ortview.capture.workload import RunFailed, Workload
from ortview.core.errors import OrtviewError
from ortview.core.facts import RunTimes
from ortview.core.worker_main import report_progress
from ortview.ort import session_code
from ortview.ort.settings import Plugin

if TYPE_CHECKING:
    from ortview.capture.standalone.runner import Runner, RunTime

Partitions = list[tuple[str, list[tuple[str, str]]]]  # provider, and its nodes' names and ops

ASSIGNMENT_KEY = "session.record_ep_graph_assignment_info"
_PROGRESS_EVERY_S = 0.1
_PROBING_S = 0.1
_PLUGIN_MODULE = re.compile(r"onnxruntime_(ep_\w+|qnn)")
# Windows counts CPU time in steps of 16 ms.
_SHORTEST_CPU_TIMED_RUN_US = 200_000 if sys.platform == "win32" else 0


class Build(NamedTuple):
    version: str
    available: list[str]  # built in
    plugins: dict[str, Plugin]  # installed, by provider


class Kernel(NamedTuple):
    provider: str
    domain: str
    op: str
    opsets: tuple[int, int]
    dtypes: frozenset[str]


class Profiled(NamedTuple):
    ort_version: str
    loaded: list[str]
    path: Path
    origin_unix_ns: int | None
    run_times: RunTimes | None


def build() -> Build:
    import onnxruntime

    plugins = {}
    for module in pkgutil.iter_modules():
        if _PLUGIN_MODULE.fullmatch(module.name):
            with suppress(ImportError, AttributeError):  # some other package of such a name
                name = importlib.import_module(module.name).get_ep_name()
                plugins[name] = Plugin(module=module.name)
    return Build(onnxruntime.__version__, onnxruntime.get_available_providers(), plugins)


def register(plugin: Plugin) -> list[str]:
    """Load a plugin, and return the providers for which it found a device."""
    import onnxruntime

    if not hasattr(onnxruntime, "get_ep_devices"):
        raise OrtviewError(f"ONNX Runtime {onnxruntime.__version__} is too old for plugins")
    before = {device.ep_name for device in onnxruntime.get_ep_devices()}
    try:
        exec("\n".join(session_code.registration_lines(plugin)), {"onnxruntime": onnxruntime})
    except Exception as error:  # ORT's own errors share no base class
        raise OrtviewError(plain_message(error)) from error
    found = [device.ep_name for device in onnxruntime.get_ep_devices()]
    return [name for name in dict.fromkeys(found) if name not in before]


def open_runner(workload: Workload, options: Any = None, preload: bool = True) -> "Runner":
    import onnxruntime

    from ortview.capture.standalone.runner import Runner

    report_progress("loading the model")
    try:
        runner = Runner(
            session_code.creation_lines(workload.settings),
            workload.model_for_ort,
            options or onnxruntime.SessionOptions(),
            preload and session_code.needs_preloading(workload.settings),
        )
    except Exception as error:
        message = plain_message(error)
        if "is not a registered function/op" in message:
            message += (
                ". If it is a custom op, give its library with --custom-ops (custom_ops= in Python)"
            )
        raise OrtviewError(f"ONNX Runtime cannot load the model: {message}.") from error
    runner.feed(workload.feeds)
    return runner


def run_repeatedly(runner: "Runner", count: int, title: str) -> list["RunTime"]:
    times = []
    told_s = 0.0
    for number in range(count):
        if time.monotonic() - told_s > _PROGRESS_EVERY_S:
            report_progress(f"{title} {number + 1}/{count}")
            told_s = time.monotonic()
        try:
            times.append(runner.timed_run())
        except Exception as error:
            raise RunFailed(f"The model failed on these inputs: {plain_message(error)}.") from error
    return times


def _warmed_runs(
    runner: "Runner", workload: Workload, warmup: int, repeat: int, title: str
) -> list["RunTime"]:
    plan = workload.generation
    if plan is None:
        run_repeatedly(runner, warmup, "warming up")
        return run_repeatedly(runner, repeat, title)
    times = []
    if (device := session_code.device_of(workload.settings))[0] != "cpu":
        runner.output_device = device
    try:
        if warmup:
            generate(runner, workload.feeds, plan, max(plan.prompts), warmup - 1)
        for prompt in plan.prompts:
            report_progress(f"{title}: a prompt of {prompt:,} tokens")
            times += generate(runner, workload.feeds, plan, prompt, plan.steps)
    except OrtviewError:
        raise
    except Exception as error:
        raise RunFailed(f"The model failed while generating: {plain_message(error)}.") from error
    return times


def timed(workload: Workload, warmup: int, repeat: int) -> list[float]:
    """Each run's microseconds, with profiling off."""
    times = _warmed_runs(open_runner(workload), workload, warmup, repeat, "timing unprofiled")
    return [one.wall_us for one in times]


def best_times(workloads: list[Workload]) -> list[float]:
    """The shortest run of each, in microseconds."""
    best_us = []
    for workload in workloads:
        runner = open_runner(workload)
        end_s = time.monotonic() + _PROBING_S
        times_us = [runner.timed_run().wall_us for _ in range(2)]
        while time.monotonic() < end_s:
            times_us.append(runner.timed_run().wall_us)
        best_us.append(min(times_us))
    return best_us


def profiling_options(folder: Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = str(folder / "profile")
    return options


def end_profiling(runner: "Runner", times: list["RunTime"]) -> Profiled:
    import onnxruntime

    report_progress("writing the profile")
    origin_unix_ns = clock_origin(runner.session)
    path = Path(runner.session.end_profiling())
    require_whole(path)
    run_times = None
    if times:
        medians = [round(statistics.median(column), 1) for column in zip(*times, strict=True)]
        if medians[0] >= _SHORTEST_CPU_TIMED_RUN_US:
            run_times = RunTimes(*medians)
    loaded = runner.session.get_providers()
    return Profiled(onnxruntime.__version__, loaded, path, origin_unix_ns, run_times)


def clock_origin(session: Any) -> int:
    """When profiling began, as Unix time. Outside Linux, ORT counts from the machine's start."""
    origin_ns = int(session.get_profiling_start_time_ns())
    unix_ns, monotonic_ns = time.time_ns(), time.perf_counter_ns()
    if sys.platform == "darwin":  # ORT's clock counts the time asleep, and Python's does not
        monotonic_ns = time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
    if abs(origin_ns - unix_ns) < abs(origin_ns - monotonic_ns):
        return origin_ns
    return origin_ns + unix_ns - monotonic_ns


def require_whole(profile: Path) -> None:
    """ORT says nothing when it cannot write its file."""
    with suppress(OSError), profile.open("rb") as file:
        file.seek(-4, 2)
        if file.read().rstrip().endswith(b"\n]"):
            return
    raise OrtviewError(
        "ONNX Runtime could not write the whole profile to the folder for temporary files. "
        "Its disk is probably full: free some space, or set TMPDIR to another."
    )


def profiled(workload: Workload, warmup: int, repeat: int, folder: Path) -> Profiled:
    runner = open_runner(workload, profiling_options(folder))
    return end_profiling(runner, _warmed_runs(runner, workload, warmup, repeat, "profiling"))


def tried(workload: Workload, folder: Path, preload: bool) -> Profiled:
    """A profile of one run."""
    runner = open_runner(workload, profiling_options(folder), preload)
    run_repeatedly(runner, 1, "running the model")
    return end_profiling(runner, [])


def partitions_of(session: Any) -> Partitions:
    if not hasattr(session, "get_provider_graph_assignment_info"):  # before 1.24
        return []
    return [
        (part.ep_name, [(node.name, node.op_type) for node in part.get_nodes()])
        for part in session.get_provider_graph_assignment_info()
    ]


def placement(workload: Workload) -> tuple[list[str], Partitions]:
    """Create a session only to make ORT log where it puts each node, and why."""
    import onnxruntime

    onnxruntime.set_default_logger_severity(1)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 0
    options.add_session_config_entry(ASSIGNMENT_KEY, "1")
    session = open_runner(workload, options).session
    return session.get_providers(), partitions_of(session)


def registry() -> list[Kernel]:
    """This can end in a segmentation fault, so it has a process to itself."""
    from onnxruntime.capi import _pybind_state

    return [
        Kernel(
            kernel.provider,
            kernel.domain or "ai.onnx",
            kernel.op_name,
            tuple(kernel.version_range),
            frozenset(
                re.sub(r"tensor\((.*)\)", r"\1", dtype)
                for dtypes in kernel.type_constraints.values()
                for dtype in dtypes
            ),
        )
        for kernel in _pybind_state.get_all_opkernel_def()
    ]
