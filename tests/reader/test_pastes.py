"""What people paste into a bug report: shortened events, and onnxruntime-web's console lines."""

import re

import pytest
from support import as_bytes, events_of, node, warning_ids

import ortview

WHOLE = as_bytes(events_of([[node("/a/Conv", 900, "Conv"), node("/b/Relu", 100, "Relu")]] * 2))
CONSOLE = """\
wasm.js:1 [profiling] kernel "101|Conv|/stem/Conv|Conv2DMatMul" input[0]: [1,3,8,8] | float32, \
output[0]: [1,4,8,8] | float32, execution time: 300000 ns
wasm.js:1 [profiling] kernel "102|Relu|/stem/Relu|Relu" input[0]: [1,4,8,8] | float32, \
output[0]: [1,4,8,8] | float32, execution time: 50000 ns
"""


@pytest.mark.parametrize(
    "ending", [b'"args" : {...}},', b'"args" : { \xe2\x80\xa6 }},', b'"args" : {"op_na']
)
def test_shortened_lines_keep_their_names_times_and_ops(ending):
    profile = ortview.load(re.sub(rb'(?<=_kernel_time",)"args".*', ending, WHOLE))
    assert profile.nodes().select("name", "op", "run_time_us").rows() == [
        ("/a/Conv", "Conv", 900),
        ("/b/Relu", "Relu", 100),
    ]
    assert "shortened" in warning_ids(profile)


def test_console_lines_open_as_device_times():
    profile = ortview.load((CONSOLE * 3).encode())
    assert profile.nodes().select("name", "run_device_us").rows() == [
        ("/stem/Conv", 300),
        ("/stem/Relu", 50),
    ]
    assert (len(profile.runs()), warning_ids(profile)) == (3, ["web-console"])
