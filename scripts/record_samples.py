"""Record sample_profiles/ from real ONNX Runtime sessions.

scripts/make_envs.sh .envs && python scripts/record_samples.py .envs
"""

import gzip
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


def main(envs, folder):
    from huggingface_hub import hf_hub_download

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
