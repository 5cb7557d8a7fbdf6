"""`ortview.record` and `ortview.session`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ortview.analysis.profile.loading import model_files
from ortview.analysis.profile.scope import Scope
from ortview.api.profile import Profile
from ortview.core.errors import OrtviewError, option
from ortview.core.files import StrPath, Target, user_path
from ortview.core.ort.settings import ProviderChoice, Settings, provider_table
from ortview.core.streams import progress_line
from ortview.reader.folder import PROFILE
from ortview.reader.model.genai_config import is_genai_folder
from ortview.recording.child import require_onnxruntime
from ortview.recording.inputs.given import GivenInputs
from ortview.recording.model import genai, generating, recording
from ortview.recording.model.job import Libraries, make_job, model_source

if TYPE_CHECKING:
    from ortview.recording.model.profiled_session import ProfiledSession


def record(
    model: StrPath | bytes,
    inputs: GivenInputs = None,
    providers: Sequence[ProviderChoice] | None = None,
    repeat: int = 20,
    *,
    warmup: int = 3,
    dims: Mapping[str, int] | None = None,
    threads: int | None = None,
    optimization: str = "all",
    config: Mapping[str, str] | None = None,
    output: StrPath | None = None,
    values: Mapping[str, Any] | None = None,
    plugins: Libraries = None,
    custom_ops: Libraries = None,
    force: bool = False,
    generate: int | None = None,
    prompts: Sequence[int] = (),
    prompt_text: str | None = None,
) -> Profile:
    """Run a model in a child process and profile it, with the reason for each node on the CPU.

    inputs        arrays by name, or an .npz; any that are missing are synthetic
    providers     such as ["cuda"] or [("openvino", {"device_type": "GPU"})]; the CPU if None
    repeat        timed runs, after `warmup` runs
    dims          symbolic sizes, such as {"batch_size": 8}; any that are assumed are reported
    threads       intra-op threads; None lets ONNX Runtime choose
    optimization  "none", "basic", "extended" or "all"
    config        session config entries
    output        where to keep the profile; without it, nothing is left on disk
    values        what to fill synthetic inputs with, such as {"scales": [0.6, 1, 0.8]}
    plugins       plugin providers' libraries; those installed with pip need only their name above
    custom_ops    libraries of custom ops
    force         let `output` replace a file that is no profile
    generate      for a decoder: this many one-token steps after a prompt, in place of the repeats
    prompts       the lengths of those prompts; by default one, of the size given or of 128 tokens

    `model` may also be the folder of an onnxruntime-genai model, which continues `prompt_text`.

    >>> p = ortview.record("model.onnx", providers=["cuda"], dims={"batch_size": 8})
    """
    if isinstance(model, str | os.PathLike) and is_genai_folder(folder := user_path(model)):
        if inputs is not None or dims or values or prompts:
            raise OrtviewError(
                f"A genai model makes its own inputs. Use {option('--prompt-text')}."
            )
        settings = Settings(provider_table(providers), threads=threads, config=dict(config or {}))
        wanted = genai.generating(folder, prompt_text, generate or genai.TOKENS, settings)
        kept = (
            None
            if output is None
            else Target.checked(output, PROFILE, list(folder.iterdir()), force)
        )
        return Profile(Scope.of(genai.record(wanted, kept)))
    if prompt_text is not None:
        raise OrtviewError(f"{option('--prompt-text')} is for the folder of a genai model.")
    job = make_job(
        model,
        inputs,
        providers,
        dims=dims,
        values=values,
        threads=threads,
        optimization=optimization,
        config=config,
        plugins=plugins,
        custom_ops=custom_ops,
    )
    target = None if output is None else Target.checked(output, PROFILE, job.files, force)
    plan = recording.Plan(warmup, repeat)
    if generate is not None:
        generation = generating.plan_generation(job, prompts, generate)
        plan, job = (
            replace(plan, generation=generation),
            generating.without_lengths(job, generation),
        )
    elif prompts:
        raise OrtviewError(f"{option('--prompt')} needs {option('--generate')}.")
    with progress_line() as line:
        trace = recording.record(job, plan, target, line.say)
    return Profile(Scope.of(trace, None, job.graph))


def session(
    model: StrPath | bytes,
    sess_options: Any = None,
    providers: Sequence[ProviderChoice] | None = None,
    provider_options: Sequence[dict[str, Any]] | None = None,
    *,
    output: StrPath | None = None,
    force: bool = False,
    **kwargs: Any,
) -> "ProfiledSession[Profile]":
    """Return an onnxruntime.InferenceSession that profiles itself, with the same arguments.

    Its `.profile` is ready after the block, even if the block raised. `output` is where to keep
    the profile; without it, nothing is left on disk. With `force`, it may replace any other file.

    >>> with ortview.session("model.onnx", providers=["cuda"]) as s:
    ...     for feeds in batches:
    ...         s.run(None, feeds)
    >>> s.profile
    """
    require_onnxruntime()
    from ortview.recording.model.profiled_session import ProfiledSession

    source = model_source(model)
    if isinstance(source, Path):
        if not source.is_file():
            raise OrtviewError(f"Cannot read the model {source}: there is no such file.")
        source = source.absolute()
    target = None
    if output is not None:
        # The program may change its folder before the profile is written.
        target = Target.checked(user_path(output).absolute(), PROFILE, model_files(source), force)
    return ProfiledSession(
        source,
        sess_options,
        providers,
        provider_options,
        target,
        lambda trace, graph: Profile(Scope.of(trace, None, graph)),
        **kwargs,
    )
