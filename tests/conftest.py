import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support import cases, run_program


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="No slow tests, and a tenth of the random cases."
    )


def pytest_configure(config):
    # A background job inherits an ignored SIGINT, and would pass that on to the tests' programs.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if config.getoption("--quick"):
        config.option.markexpr = "not slow"
        # The tables are tiny, and the cores are busy with other tests.
        os.environ |= {"ORTVIEW_QUICK": "1", "POLARS_MAX_THREADS": "1"}
    settings.register_profile(
        "seeded",
        derandomize=True,
        deadline=None,
        database=None,
        max_examples=cases(40),
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With ORTVIEW_NO_SKIPS set, as in CI, a missing browser or environment is a failure."""
    report = yield
    may_skip = re.search("ORTVIEW_(CORPUS|CASES)|Wine is not installed", str(report.longrepr))
    if report.skipped and os.environ.get("ORTVIEW_NO_SKIPS") and not may_skip:
        report.outcome, report.longrepr = "failed", f"Must not be skipped: {report.longrepr[2]}"
    return report


def _path_from(variable, what):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to {what}")
    return Path(os.environ[variable])


@pytest.fixture(scope="session")
def corpus():
    return _path_from("ORTVIEW_CORPUS", "a folder of real profiles with an expected.json")


@pytest.fixture(scope="session")
def envs():
    return _path_from("ORTVIEW_ENVS", "a folder made by scripts/make_envs.sh")


@pytest.fixture(scope="session")
def minilm():
    return _path_from("ORTVIEW_MINILM", "onnx/model.onnx of Xenova/all-MiniLM-L6-v2")


@pytest.fixture(scope="session")
def named(corpus):
    """A file of the corpus, by its name without folder or extension."""
    return lambda name: next(corpus.glob(f"*/{name}.json*"))


@pytest.fixture(scope="module")
def browser():
    program = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if program is None:
        pytest.skip("no Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty current folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(autouse=True)
def no_progress(monkeypatch):
    """Or what is on standard error would depend on how busy the machine is."""
    monkeypatch.setattr("ortview.core.streams._QUIET_S", 1e6)


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """Not the user's own."""
    folder = tmp_path_factory.getbasetemp() / "cache"
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))


@pytest.fixture(scope="session")
def case():
    """One of the small profiles that each have a known truth, by its name."""
    folder = _path_from("ORTVIEW_CASES", "a folder of profiles with known diagnoses")
    return lambda name: max(folder.glob(f"**/{name}.*"), key=lambda path: ".json" in path.name)


@pytest.fixture(scope="session")
def intel_python(envs, tmp_path_factory):
    """The plugins' interpreter. OpenVINO's plugin serves only Intel's processors, so on any other
    it runs on an emulated one."""
    python = envs / "plugins/bin/python"
    if "GenuineIntel" in Path("/proc/cpuinfo").read_text():
        return python
    if shutil.which("qemu-x86_64") is None:
        pytest.skip("neither an Intel processor nor qemu-x86_64")
    wrapper = tmp_path_factory.mktemp("emulated") / "python"
    wrapper.write_text(f'#!/bin/sh\nexec qemu-x86_64 -cpu Haswell-v4 "{python}" "$@"\n')
    wrapper.chmod(0o755)
    return wrapper


@pytest.fixture
def with_openvino_plugin(envs, intel_python):
    """Runs a command. Only its child processes, which load ONNX Runtime, need the Intel."""

    def run(*arguments):
        code = (
            f"import sys; sys.executable = {str(intel_python)!r}\n"
            "from ortview.cli.main import entry; entry()"
        )
        return run_program(envs / "plugins/bin/python", "-c", code, *arguments)

    return run


_SLOW_FIXTURES = {"browser", "case", "corpus", "envs", "minilm"}


def pytest_collection_modifyitems(items):
    for item in items:
        if _SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def quick_tests_start_no_process(request, monkeypatch):
    def refuse(*_, **__):
        pytest.fail("This test starts a process: mark it as slow")

    if request.config.getoption("--quick"):
        monkeypatch.setattr("subprocess.Popen.__init__", refuse)


def pytest_ignore_collect(collection_path, config):
    """All the tests there are slow, and Jupyter takes seconds to import."""
    if config.getoption("--quick") and collection_path.name == "notebook":
        return True
    if collection_path.name == "windows" and os.name != "nt":
        return True  # `test_under_wine.py` runs those
    return None
