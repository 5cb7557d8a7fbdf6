"""Reasons and clashes, on constructed evidence."""

import sys

import polars as pl
import pytest

from ortview.recording.child import scrubbed
from ortview.recording.machine import doctor
from ortview.recording.machine.availability import Kernel
from ortview.recording.model.explain import partition_contents
from ortview.recording.model.reasons import CpuNode, Evidence, load_error

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
REGISTRY = [
    Kernel(CUDA, "ai.onnx", "Resize", span, frozenset({"float", "float16"}))
    for span in ((13, 17), (18, 22))
]
NOT_FOUND = "CUDA kernel not found in registries for Op type: Resize node name: n"
FORCED = "ORT optimization- Force fallback to CPU execution for node: n because it is faster"


@pytest.mark.parametrize(
    ("op", "opset", "dtype", "log", "registry", "cause", "detail"),
    [
        (
            "Resize",
            24,
            "float",
            NOT_FOUND,
            REGISTRY,
            "no-kernel",
            "CUDA has Resize for opsets 13 to 22; the model uses 24",
        ),
        (
            "Resize",
            18,
            "double",
            NOT_FOUND,
            REGISTRY,
            "no-kernel",
            "CUDA has Resize for float and float16; this node has double",
        ),
        (
            "Attention",
            24,
            "float",
            "",
            REGISTRY,
            "no-kernel",
            "CUDA has no kernel for Attention in any opset",
        ),
        (
            "Resize",
            24,
            "float",
            NOT_FOUND,
            [],
            "no-kernel",
            "CUDA has no kernel for Resize (opset 24, float)",
        ),
        (
            "Resize",
            18,
            "int64",
            FORCED,
            REGISTRY,
            "on-purpose",
            "ONNX Runtime keeps shape arithmetic on the CPU on purpose",
        ),
        ("Resize", 18, "float", "", REGISTRY, "unknown", "ONNX Runtime gave no reason"),
    ],
)
def test_why_on_the_cpu(op, opset, dtype, log, registry, cause, detail):
    reason = Evidence(CUDA, log, registry, compiles=False).reason(
        CpuNode(("n",), op, "ai.onnx", opset, f"{dtype}[4]")
    )
    assert (reason.cause, reason.detail) == (cause, detail)


def test_a_load_error_names_no_folder_or_host():
    log = "CUDA failure 35: driver too old in /home/me/libcuda.so ; GPU=0 ; hostname=box"
    assert (
        load_error(CUDA, log).detail
        == "CUDA failed to load: CUDA failure 35: driver too old in libcuda.so"
    )


@pytest.mark.slow
def test_doctor_sees_packages_that_clash(tmp_path, monkeypatch):
    other = tmp_path / "onnxruntime_directml-1.0.dist-info"
    other.mkdir()
    (other / "METADATA").write_text("Name: onnxruntime-directml\nVersion: 1.0\n")
    (other / "RECORD").write_text("onnxruntime/__init__.py,,\n")
    (tmp_path / "onnxruntime").mkdir()
    (tmp_path / "onnxruntime/__init__.py").touch()
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    health = doctor.examine(["DmlExecutionProvider"], (), print)
    assert "pip uninstall onnxruntime onnxruntime-directml" in health.problems[0]
    assert {one.provider: one.runs for one in health.providers}[CPU]


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (
            "CUDA kernel not supported. Fallback to CPU execution provider "
            "for Op type: Resize node name: n",
            "no-kernel",
        ),
        (
            "Dropping the ConvTranspose node: n to CPU because it requires asymmetric padding",
            "declined",
        ),
        ("Force CPU execution for node: n", "on-purpose"),
        ("Force fallback to CPU execution for node n because it is faster", "on-purpose"),
        ("Operator [Resize] is not supported by the impl", "declined"),
        ("Force CPU execution for node: other", "unknown"),
    ],
)
def test_every_known_log_line(log, cause):
    node = CpuNode(("n",), "Resize", "ai.onnx", 18, "float[4]")
    assert Evidence(CUDA, log, [], compiles=False).reason(node).cause == cause


@pytest.mark.parametrize(
    "path",
    [
        r"C:\Users\Jo Doe\lib\x.dll",
        r"C:\\Users\\jo\\x.dll",
        "C:/Users/jo/x.dll",
        r"\\box\share\jo\x.dll",
        "/home/jo/x.dll",
    ],
)
def test_no_folder_gets_through(path):
    assert scrubbed(f'Error loading "{path}" (126)') == 'Error loading "x.dll" (126)'


def test_the_partition_counter_runs_over_all_compiling_providers():
    trt, qnn = "TensorrtExecutionProvider", "QNNExecutionProvider"
    fused = pl.DataFrame({"name": [f"{trt}_a_0", f"{qnn}_b_1"], "provider": [trt, qnn]})
    listed = [(trt, [("x", "Conv")]), (CUDA, [("y", "Det")]), (qnn, [("z", "Relu")])]
    assert list(partition_contents(fused, listed).values()) == [[("x", "Conv")], [("z", "Relu")]]
