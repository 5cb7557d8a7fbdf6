"""What runs in the worker of a `SessionProcess`. It needs only ONNX Runtime and numpy."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from ortview.recording.standalone.genai_runner import Generating


import contextlib
import sys

from ortview.recording.standalone.arrays import from_plain, to_plain
from ortview.recording.standalone.genai_runner import GenaiRunner

# Types that numpy lacks, by ml_dtypes' names, with their numbers in onnx.TensorProto.
_ONNX_TYPES = {
    "bfloat16": 16,
    "float8_e4m3fn": 17,
    "float8_e4m3fnuz": 18,
    "float8_e5m2": 19,
    "float8_e5m2fnuz": 20,
    "uint4": 21,
    "int4": 22,
}
# On WebGPU, and perhaps others, `synchronize_outputs` returns before the device has finished.
_CAN_WAIT = ("CUDA", "Tensorrt", "NvTensorRTRTX", "Dml")
_BEYOND_NUMPY = ("bfloat16", "float8", "int4")
_SETTLING_STEP_S, _MOST_SETTLING_STEPS = 0.02, 25

# Each runner with its input sets. There are several when a program's sessions are timed together.
runners: list[tuple[Any, list[dict[str, Any]]]] = []


class RunTime(NamedTuple):
    wall_us: float
    cpu_us: float
    caller_cpu_us: float


def _as_ort_value(array: Any) -> Any:
    from onnxruntime import OrtValue

    name = array.dtype.name
    if name not in _ONNX_TYPES:
        return OrtValue.ortvalue_from_numpy(array)
    bits = array.view(np.uint16 if name == "bfloat16" else np.uint8)
    if name.endswith("int4"):
        # ORT takes the shape from the array, and reads two values from each of its first bytes.
        flat = np.append(bits.ravel() & 0x0F, np.uint8(0))
        packed = flat[0 : bits.size : 2] | flat[1 : bits.size + 1 : 2] << 4
        bits = np.resize(packed, bits.shape)
    return OrtValue.ortvalue_from_numpy_with_onnx_type(bits, _ONNX_TYPES[name])


class Runner:
    def __init__(self, lines: list[str], model: str | bytes, preload: bool) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        if preload:
            # It is absent before 1.21. If it fails, ORT says what is missing.
            with contextlib.suppress(Exception):
                onnxruntime.preload_dlls()
        self._names = {"onnxruntime": onnxruntime, "model": model, "options": options}
        exec("\n".join(lines), self._names)
        self.session: Any = self._names["session"]
        self.session.disable_fallback()  # a retry on the CPU would hide that the provider failed
        signature = [*self.session.get_inputs(), *self.session.get_outputs()]
        self._needs_ort_values = any(
            kind in value.type for value in signature for kind in _BEYOND_NUMPY
        )
        self._waits_only_by_copying = not self.session.get_providers()[0].startswith(_CAN_WAIT)
        self._feeds: dict[str, Any] = {}
        # Its type and number, if outputs are to stay there and be fed back.
        self.output_device: tuple[str, int] | None = None

    def feed(self, feeds: dict[str, Any]) -> None:
        """Set the inputs of later runs. A rewritten model may have lost some."""
        taken = [*self.session.get_inputs(), *self.session.get_overridable_initializers()]
        self._feeds = {value.name: feeds[value.name] for value in taken if value.name in feeds}
        if self._needs_ort_values:
            self._feeds = {name: _as_ort_value(array) for name, array in self._feeds.items()}

    def _run_on_device(self, device: tuple[str, int]) -> list[Any]:
        """Run with the outputs on the device, apart from the first, which is a decoder's logits."""
        binding = self.session.io_binding()
        for name, value in self._feeds.items():
            if isinstance(value, np.ndarray):
                binding.bind_cpu_input(name, value)
            else:
                binding.bind_ortvalue_input(name, value)
        for number, output in enumerate(self.session.get_outputs()):
            binding.bind_output(output.name, *(device if number else ("cpu", 0)))
        self.session.run_with_iobinding(binding)
        return list(binding.get_outputs())

    def run(self, needs_outputs: bool = True) -> list[Any]:
        """Run once with bound outputs.

        They are only waited for, since not copying them is the point.
        """
        if self.output_device:
            return self._run_on_device(self.output_device)
        if "run" in self._names:
            binding = self._names["run"](self._feeds)
            binding.synchronize_outputs()
            if needs_outputs or self._waits_only_by_copying:
                return list(binding.copy_outputs_to_cpu())
            return []
        if self._needs_ort_values:
            return list(self.session.run_with_ort_values(None, self._feeds))
        return list(self.session.run(None, self._feeds))

    def timed_run(self, outputs: list[Any] | None = None) -> RunTime:
        """Time one run. If `outputs` is given, it gets the run's outputs."""
        cpu_ns, caller_ns = time.process_time_ns(), time.thread_time_ns()
        start_ns = time.perf_counter_ns()
        results = self.run(needs_outputs=outputs is not None)
        wall_ns = time.perf_counter_ns() - start_ns
        caller_ns, cpu_ns = time.thread_time_ns() - caller_ns, time.process_time_ns() - cpu_ns
        if outputs is not None:
            outputs[:] = results
        return RunTime(wall_ns / 1e3, cpu_ns / 1e3, caller_ns / 1e3)

    def outputs(self) -> dict[str, Any]:
        return dict(zip((value.name for value in self.session.get_outputs()), self.run()))


def load(lines: list[str], model: str | bytes, preload: bool, sets: Any) -> tuple[str, list[str]]:
    """Create a session, and return ORT's version and the providers that loaded."""
    runners.append((Runner(lines, model, preload), from_plain(sets)))
    return sys.modules["onnxruntime"].__version__, runners[-1][0].session.get_providers()


def load_genai(generating: Generating) -> None:
    runners.append((GenaiRunner(generating), [{}]))


def _timed_pass(runs: list[tuple[int, int]]) -> list[float]:
    times = []
    for number, input_set in runs:
        runner, input_sets = runners[number]
        runner.feed(input_sets[input_set])
        times.append(runner.timed_run())
    return [sum(column) / len(times) for column in zip(*times)]


def block(runs: list[tuple[int, int]], discard: int, passes: int, least_s: float) -> list[Any]:
    """Make passes over these runners and input sets, and return each pass's mean run time."""
    for _ in range(discard):
        _timed_pass(runs)
    end_s = time.perf_counter() + least_s
    times: list[Any] = []
    while len(times) < passes or time.perf_counter() < end_s:
        times.append(_timed_pass(runs))
    return times


def outputs(feeds: Any) -> Any:
    runners[0][0].feed(from_plain(feeds))
    return to_plain(runners[0][0].outputs())


def clock_origin(session: Any) -> int:
    """Return when profiling began, as Unix time. Outside Linux, ORT counts from the boot."""
    origin_ns = int(session.get_profiling_start_time_ns())
    unix_ns, monotonic_ns = time.time_ns(), time.perf_counter_ns()
    if sys.platform == "darwin":  # ORT's clock counts the time asleep, and Python's does not
        monotonic_ns = time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
    if abs(origin_ns - unix_ns) < abs(origin_ns - monotonic_ns):
        return origin_ns
    return origin_ns + unix_ns - monotonic_ns


def end_profiling() -> tuple[int, str]:
    session = runners[0][0].session
    return clock_origin(session), session.end_profiling()


def partitions(session: Any = None) -> list[tuple[str, list[tuple[str, str]]]]:
    """List each partition's provider, and the names and ops of its nodes."""
    session = session or runners[0][0].session
    if not hasattr(session, "get_provider_graph_assignment_info"):  # before 1.24
        return []
    return [
        (part.ep_name, [(node.name, node.op_type) for node in part.get_nodes()])
        for part in session.get_provider_graph_assignment_info()
    ]


def wait_until_idle() -> None:
    """Until ORT's threads have stopped spinning, for where a process cannot be paused."""
    for _ in range(_MOST_SETTLING_STEPS):
        before_s = time.process_time()
        time.sleep(_SETTLING_STEP_S)
        if time.process_time() - before_s < _SETTLING_STEP_S / 4:
            return
