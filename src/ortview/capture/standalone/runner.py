"""Make a session from ortview's session code, run it and time it, with only ORT and numpy."""

from __future__ import annotations

import contextlib
import time
from typing import Any, NamedTuple

import numpy as np
import onnxruntime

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


class RunTime(NamedTuple):
    wall_us: float
    cpu_us: float
    caller_cpu_us: float


def _as_ort_value(array: Any) -> Any:
    name = array.dtype.name
    if name not in _ONNX_TYPES:
        return onnxruntime.OrtValue.ortvalue_from_numpy(array)
    bits = array.view(np.uint16 if name == "bfloat16" else np.uint8)
    if name.endswith("int4"):
        # ORT takes the shape from the array, and reads two values from each of its first bytes.
        flat = np.append(bits.ravel() & 0x0F, np.uint8(0))
        packed = flat[0 : bits.size : 2] | flat[1 : bits.size + 1 : 2] << 4
        bits = np.resize(packed, bits.shape)
    return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, _ONNX_TYPES[name])


class Runner:
    def __init__(self, lines: list[str], model: str | bytes, options: Any, preload: bool) -> None:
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
        """The first output, a decoder's logits, is still needed on the host."""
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
        """The point of binding outputs is not to copy them, so a timed run only waits for them."""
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
        """`outputs`, if given, gets the run's."""
        cpu_ns, caller_ns = time.process_time_ns(), time.thread_time_ns()
        start_ns = time.perf_counter_ns()
        results = self.run(needs_outputs=outputs is not None)
        wall_ns = time.perf_counter_ns() - start_ns
        caller_ns, cpu_ns = time.thread_time_ns() - caller_ns, time.process_time_ns() - cpu_ns
        if outputs is not None:
            outputs[:] = results
        return RunTime(wall_ns / 1e3, cpu_ns / 1e3, caller_ns / 1e3)
