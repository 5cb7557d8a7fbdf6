"""Make a user's session once more, with ORT's log on, to learn where it puts each node and why.

It is made in this process, from the same options. Those cannot be copied or listed, so a child
process would lack their plugins, custom ops, config entries and fixed dimensions.
"""

import io
import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import IO, Any

import onnxruntime

from ortview.capture.models.explain import Placement
from ortview.capture.models.ort_log import decoded, plain_message
from ortview.capture.models.session_process import ASSIGNMENT_KEY
from ortview.capture.standalone import runner
from ortview.core.errors import OrtviewError

_STANDARD_ERROR = 2
_CONTEXT_KEY = "ep.context_enable"


@contextmanager
def with_attributes(options: Any, **changed: object) -> Iterator[None]:
    """Leave the caller's options as they were."""
    before = {name: getattr(options, name) for name in changed}
    try:
        for name, value in changed.items():
            setattr(options, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(options, name, value)


@contextmanager
def _ort_log_into(file: IO[bytes]) -> Iterator[None]:
    standard_error = os.dup(_STANDARD_ERROR)
    os.dup2(file.fileno(), _STANDARD_ERROR)
    try:
        yield
    finally:
        os.dup2(standard_error, _STANDARD_ERROR)
        os.close(standard_error)


@contextmanager
def _writing_no_context_model(options: Any) -> Iterator[None]:
    """The first session wrote it, and ORT refuses to write it again."""
    before = "0"
    with suppress(RuntimeError):  # for a key that was never set
        before = options.get_session_config_entry(_CONTEXT_KEY)
    if before == "0":
        yield
        return
    options.add_session_config_entry(_CONTEXT_KEY, "0")
    try:
        yield
    finally:
        options.add_session_config_entry(_CONTEXT_KEY, before)


def ask_ort(model: str | bytes, options: Any, providers: Any, **kwargs: Any) -> Placement:
    printed = io.StringIO()
    verbose = with_attributes(
        options, log_severity_level=0, enable_profiling=False, optimized_model_filepath=""
    )
    with tempfile.TemporaryFile() as log:
        with (
            _ort_log_into(log),
            redirect_stdout(printed),
            warnings.catch_warnings(action="ignore"),
            verbose,
            _writing_no_context_model(options),
        ):
            options.add_session_config_entry(ASSIGNMENT_KEY, "1")
            try:
                session = onnxruntime.InferenceSession(model, options, providers, **kwargs)
            except Exception as error:  # ORT's own errors share no base class
                raise OrtviewError(plain_message(error)) from error
            loaded, partitions = session.get_providers(), runner.partitions(session)
            del session  # it logs as it goes
        log.seek(0)
        return Placement(loaded, partitions, decoded(log.read()) + printed.getvalue())
