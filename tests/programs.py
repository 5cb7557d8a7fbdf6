"""Small programs for `ortview run` to watch."""

import sys
import textwrap

import onnx_models
from support import process

import ortview

PRELUDE = """
import os, signal, sys, time
import numpy as np
import onnxruntime as ort

def make(model="mnist.onnx", options=None):
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])

def go(session, runs=3):
    for _ in range(runs):
        session.run(None, {session.get_inputs()[0].name: np.ones((1, 1, 28, 28), np.float32)})
"""


def write_program(folder, body):
    (folder / "mnist.onnx").write_bytes(onnx_models.mnist_cnn())
    (folder / "app.py").write_text(PRELUDE + textwrap.dedent(body))


def watched(folder, body, *options, arguments=(), **settings):
    """The result of `ortview run`, and the application if one was written."""
    write_program(folder, body)
    command = [sys.executable, "app.py", *arguments]
    result = process("run", "-o", "out", *options, "--", *command, cwd=folder, **settings)
    return result, ortview.load(folder / "out") if (folder / "out").exists() else None


def profiled_runs(app):
    """By session: how many runs were timed, and how many have their nodes."""
    return {
        name: (runs, len(app[name].runs()) if file else None)
        for name, file, runs in app.sessions().select("name", "file", "runs").iter_rows()
    }
