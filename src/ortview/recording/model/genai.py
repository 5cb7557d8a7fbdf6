"""A model folder of onnxruntime-genai, and how to profile it."""

import importlib.util
import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from ortview.core import manifest
from ortview.core.errors import OrtviewError
from ortview.core.files import Target
from ortview.core.ort import providers
from ortview.core.ort.settings import Settings
from ortview.core.trace import Trace
from ortview.reader.model.genai_config import CONFIG_FILE, decoder_of
from ortview.reader.read import read
from ortview.recording.program.options import RecordingOptions
from ortview.recording.program.recording import record_program
from ortview.recording.standalone import genai_runner
from ortview.recording.standalone.genai_runner import Generating

TOKENS = 32
_MOST_EVENTS = 900_000
# genai's names are case-sensitive. The others are ORT's, in lower case.
_PROVIDER_NAMES = {
    name.lower(): name
    for name in (
        *("WebGPU", "OpenVINO", "QNN", "VitisAI", "CoreML", "MIGraphX", "XNNPACK", "DML"),
        "NvTensorRtRtx",
    )
}


def provider_name(provider: str) -> str:
    key = providers.key(provider)
    if key == "tensorrt":
        raise OrtviewError("onnxruntime-genai has no TensorRT provider. Use cuda or tensorrt-rtx.")
    return _PROVIDER_NAMES.get(key, key)


def config_change(settings: Settings) -> dict[str, Any]:
    """Return the part of genai_config.json that has these settings."""
    options: dict[str, Any] = dict(settings.config)
    if settings.threads:
        options["intra_op_num_threads"] = settings.threads
    if settings.providers:
        options["provider_options"] = [
            {provider_name(name): own}
            for name, own in settings.providers.items()
            if name != providers.CPU
        ]
    return {"model": {"decoder": {"session_options": options}}}


def generating(folder: Path, prompt: str | None, tokens: int, settings: Settings) -> Generating:
    if importlib.util.find_spec("onnxruntime_genai") is None:
        raise OrtviewError(
            f"{folder} is a model for onnxruntime-genai, which is not installed. Run "
            "`pip install onnxruntime-genai`, or `pip install onnxruntime-genai-cuda` for CUDA."
        )
    if not decoder_of(folder):
        raise OrtviewError(f"{folder / CONFIG_FILE} is damaged, or describes no decoder.")
    provider = provider_name(settings.first_provider) if settings.providers else None
    change = config_change(settings)
    if not any(settings.providers.values()):  # `provider` is enough, and replaces the others
        change["model"]["decoder"]["session_options"].pop("provider_options", None)
    return Generating(str(folder.absolute()), prompt, tokens, provider, json.dumps(change))


def record(generating: Generating, target: Target | None) -> Trace:
    """Record a generation, and return the profile of the model's decoder."""
    command = [sys.executable, "-P", genai_runner.__file__, json.dumps(generating)]
    with tempfile.TemporaryDirectory(prefix="ortview-") as scratch:
        options = RecordingOptions(Path(scratch, "recording"), max_events=_MOST_EVENTS)
        recorded = record_program(
            command, options, {"ORT_DISABLE_TELEMETRY": "1"}, stdout=sys.__stderr__
        )
        if recorded.status or recorded.folder is None:
            raise OrtviewError("onnxruntime-genai could not run the model. Its message is above.")
        content = (recorded.folder / manifest.FILE_NAME).read_bytes()
        sessions = msgspec.json.decode(content, type=manifest.Manifest).sessions
        decoder = max(sessions, key=lambda session: session.run_count)
        if decoder.file is None:
            raise OrtviewError(f"The decoder has no profile. {decoder.why_no_file}.")
        profile = (recorded.folder / decoder.file).read_bytes()
    profile = profile.replace(b'"in_application":true', b'"in_application":false', 1)
    if target:
        with target.writing() as copy:
            copy.write_bytes(profile)
    if target and not target.is_stdout:
        return read([target.path])
    return replace(read([profile]), name=decoder.name)
