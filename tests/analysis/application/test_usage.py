"""The rules about how a program calls its sessions, on real programs and their fixed versions."""

import os

import pytest
import slow_models
from programs import watched
from support import finding

pytestmark = pytest.mark.slow

PADDED = """
session = make("encoder.onnx")
for length in list(range(9, 30)) * 2:
    tokens = {tokens}
    mask = (np.arange(tokens) < length).astype(np.int64)[None]
    session.run(None, {{"input_ids": mask * 7, "attention_mask": mask}})
"""
ROWS = """
session, table = make("scorer.onnx"), np.ones((1800, 256), np.float32)
for start in range(0, 1800, {batch}):
    session.run(None, {{"x": table[start : start + {batch}]}})
"""
PACED = """
options = ort.SessionOptions()
options.intra_op_num_threads = 2
{remedy}
session = make("scorer.onnx", options)
for _ in range(60):
    session.run(None, {{"x": np.ones((32, 256), np.float32)}})
    time.sleep(0.02)
"""
WORKERS = """
import multiprocessing
def work(ready):
    options = ort.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0)) + 1
    {remedy}
    session = make("scorer.onnx", options)
    ready.wait()
    for _ in range(60):
        session.run(None, {{"x": np.ones((1024, 256), np.float32)}})
forking = multiprocessing.get_context("fork")
ready = forking.Barrier(3)
workers = [forking.Process(target=work, args=(ready,)) for _ in range(3)]
for worker in workers: worker.start()
for worker in workers: worker.join()
"""


@pytest.fixture
def record(tmp_path):
    (tmp_path / "encoder.onnx").write_bytes(slow_models.masked_encoder())
    (tmp_path / "scorer.onnx").write_bytes(slow_models.row_scorer())
    return lambda program, **parts: watched(tmp_path, program.format(**parts))[1]


def code_of(remedy):
    return remedy.splitlines()[-1]


def test_padding_is_counted_and_its_content_is_not_kept(record):
    app = record(PADDED, tokens=512)
    first = app.findings()[0]
    assert (first.id, first.title[:23]) == ("padding", "Padding takes up to 96%")
    assert "only to its longest item" in first.remedy
    assert finding(record(PADDED, tokens="length"), "padding") is None


def test_one_run_per_row(record):
    found = finding(record(ROWS, batch=1), "small-batches")
    assert "1,800 times" in found.title and found.remedy.endswith("--sweep batch=1,8,64,512")
    assert finding(record(ROWS, batch=100), "small-batches") is None


def test_a_pool_that_spins_between_runs(record):
    remedy = finding(record(PACED, remedy=""), "idle-spinning").remedy
    fixed = record(PACED, remedy=code_of(remedy))
    assert finding(fixed, "idle-spinning") is None


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="it forks")
def test_worker_processes_with_a_full_pool_each(record):
    found = finding(record(WORKERS, remedy=""), "pool-contention")
    assert "processes run at once" in found.title
    assert finding(record(WORKERS, remedy=code_of(found.remedy)), "pool-contention") is None
