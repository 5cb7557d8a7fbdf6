"""Record sample_profiles/ from real ONNX Runtime sessions.

scripts/make_envs.sh .envs && python scripts/record_samples.py .envs
"""

import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx_models

SAMPLES = Path(__file__).parent.parent / "sample_profiles"


def vulkan_environment(envs):
    """Makes WebGPU run on Mesa's software driver."""
    driver = next((envs / "vulkan/share/vulkan/icd.d").glob("lvp_icd*.json"))
    return {
        "VK_ICD_FILENAMES": str(driver),
        "LD_LIBRARY_PATH": str(envs / "vulkan/lib"),
        "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1",
    }


def record(model, name, *options, python=sys.executable, environment=None):
    target = SAMPLES / name.removesuffix(".gz")
    command = [python, "-m", "ortview", "record", model, "-o", target, "--threads", "2", *options]
    subprocess.run(command, check=True, env=os.environ | (environment or {}))
    if name.endswith(".gz"):
        (SAMPLES / name).write_bytes(gzip.compress(target.read_bytes(), mtime=0))
        target.unlink()


def record_application(folder):
    """Its profiles are then compressed, and renamed in the manifest."""
    uv, python, target = [sys.executable, "-m", "uv"], folder / "ocr/bin/python", SAMPLES / "ocr"
    subprocess.run([*uv, "venv", folder / "ocr"], check=True)
    subprocess.run(
        [*uv, "pip", "install", "--compile-bytecode", "-p", python, "rapidocr-onnxruntime==1.4.4"],
        check=True,
    )
    program = [python, SAMPLES.parent / "examples/ocr.py"]
    subprocess.run(
        [sys.executable, "-m", "ortview", "run", "-o", target, "--", *program], check=True
    )
    manifest = json.loads((target / "application.json").read_bytes())
    for session in manifest["sessions"]:
        plain, session["file"] = target / session["file"], f"{session['file']}.gz"
        (target / session["file"]).write_bytes(gzip.compress(plain.read_bytes(), mtime=0))
        plain.unlink()
    (target / "application.json").write_text(json.dumps(manifest, separators=(",", ":")))


def record_layers(envs, folder):
    """OpenVINO's plugin serves only Intel's processors. On others, its children are emulated."""
    python = child = envs / "plugins/bin/python"
    if "GenuineIntel" not in Path("/proc/cpuinfo").read_text():
        child = folder / "emulated"
        child.write_text(f'#!/bin/sh\nexec qemu-x86_64 -cpu Haswell-v4 "{python}" "$@"\n')
        child.chmod(0o755)
    model = folder / "encoder.onnx"
    model.write_bytes(onnx_models.routed_encoder(layers=1))
    code = (
        f"import sys; sys.executable = {str(child)!r}; from ortview.cli.main import entry; entry()"
    )
    options = ["-o", SAMPLES / "openvino_layers.json", "--provider", "openvino", "--threads", "1"]
    subprocess.run([python, "-c", code, "record", model, *options, "--repeat", "8"], check=True)


def main(envs, folder):
    from huggingface_hub import hf_hub_download

    record_application(folder)
    record_layers(envs, folder)
    for kind, file in (("fp32", "model.onnx"), ("int8", "model_quantized.onnx")):
        model = folder / f"minilm_{kind}.onnx"
        shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"), model)
        record(model, f"minilm_{kind}.json.gz")
    for name in ("mnist_cnn", "loop", "routed_encoder"):
        (folder / f"{name}.onnx").write_bytes(getattr(onnx_models, name)())
    record(folder / "mnist_cnn.onnx", "mnist_cnn.json", "--dim", "batch=8")
    record(folder / "loop.onnx", "loop.json", "--repeat", "10")
    record(
        folder / "routed_encoder.onnx",
        "webgpu_fallback.json",
        *("--provider", "webgpu", "--repeat", "10", "--warmup", "2"),
        python=envs / "webgpu/bin/python",
        environment=vulkan_environment(envs),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), Path(scratch))
