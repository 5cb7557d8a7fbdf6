#!/usr/bin/env bash
# One environment for each ONNX Runtime build, since they overwrite one another, a software
# Vulkan driver for WebGPU, and Firefox's driver. Linux x86-64; needs uv and micromamba.
# Usage: make_envs.sh FOLDER
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
envs=$1

for build in gpu:onnxruntime-gpu==1.32.0 openvino:onnxruntime-openvino==1.24.1 \
    webgpu:onnxruntime-webgpu==1.27.0 oldest:onnxruntime==1.20.1 bare:; do
    uv venv --quiet --clear "$envs/${build%%:*}"
    # shellcheck disable=SC2086  # the last has no ONNX Runtime
    uv pip install --quiet --python "$envs/${build%%:*}" --editable "$project" ${build#*:}
done
# Plugins sit beside an ordinary build. The extensions are a real library of custom ops.
uv venv --quiet --clear "$envs/plugins"
uv pip install --quiet --python "$envs/plugins" --editable "$project" \
    onnxruntime==1.32.0 onnxruntime-ep-openvino==1.8.1 onnxruntime-ep-webgpu==0.4.0 \
    onnxruntime-extensions==0.15.2
micromamba create --yes --quiet --prefix "$(realpath "$envs")/vulkan" --channel conda-forge \
    mesa-lavapipe libvulkan-loader
micromamba create --yes --quiet --prefix "$(realpath "$envs")/firefox" --channel conda-forge geckodriver
# A real library for `ortview run`, on the oldest Python that it watches, and without ortview.
micromamba create --yes --quiet --prefix "$(realpath "$envs")/library" --channel conda-forge python=3.9
uv pip install --quiet --python "$envs/library/bin/python" magika==1.0.3 onnxruntime==1.19.2

# ONNX Runtime as a C library, with its headers.
micromamba create --yes --quiet --prefix "$(realpath "$envs")/native" --channel conda-forge \
    onnxruntime-cpp=1.24.2

# The oldest release of each dependency that pyproject.toml allows. ONNX Runtime's is above.
uv venv --quiet --clear "$envs/lowest"
uv pip install --quiet --python "$envs/lowest" --resolution lowest-direct --editable "$project"
uv pip install --quiet --python "$envs/lowest" onnxruntime==1.32.0 pytest pytest-xdist hypothesis psutil duckdb
