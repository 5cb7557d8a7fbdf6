"""A timed run must include the device's work, and not only its launch."""

from unittest.mock import Mock

import pytest

from ortview.recording.standalone.runner import Runner


@pytest.mark.parametrize(
    ("provider", "copies"), [("WebGpuExecutionProvider", 1), ("CUDAExecutionProvider", 0)]
)
def test_a_bound_run_waits_for_the_device(provider, copies):
    device = Mock()
    device.get_inputs.return_value = device.get_outputs.return_value = []
    device.get_providers.return_value = [provider]
    device.copy_outputs_to_cpu.return_value = []
    Runner(["session = model", "run = lambda feeds: model"], device, False).timed_run()
    assert device.synchronize_outputs.call_count == 1
    assert device.copy_outputs_to_cpu.call_count == copies
