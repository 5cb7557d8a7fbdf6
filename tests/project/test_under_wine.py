"""The Windows tests, with a Windows Python under Wine."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, run_program

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")]


def test_the_windows_tests_pass():
    python = Path(os.environ.get("ORTVIEW_ENVS", ".envs"), "wine/python")
    if not python.exists():
        pytest.skip("Wine is not installed, so scripts/windows_python.sh made no Windows Python")
    arguments = (
        "-X",
        "utf8",
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "--noconftest",
        "tests/windows",
    )
    environment = {"PYTEST_CURRENT_TEST": "", "PYTHONIOENCODING": ""}
    result = run_program(
        python, *arguments, cwd=ROOT, stdin=subprocess.DEVNULL, environment=environment
    )
    assert (result.status, "7 passed" in result.out) == (0, True), result.out + result.err
