"""The cache of large files' tables."""

import dataclasses
import os
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from built_layers import on_openvino
from support import FALLBACK, as_bytes, cases, events_of, node, pool

import ortview
from ortview.reader import cache as opening
from ortview.reader import cache as store
from ortview.reader import schema
from ortview.reader.read import read


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.setattr(store, "FEWEST_EVENTS", 1)
    return tmp_path / "cache"


def written(tmp_path, dur_us=100, name="p.json"):
    (tmp_path / name).write_bytes(as_bytes(events_of([[node("a", dur_us)]] * 3)))
    return tmp_path / name


def contents(value):
    if dataclasses.is_dataclass(value):
        return {
            f.name: contents(getattr(value, f.name)) for f in dataclasses.fields(value) if f.init
        }
    if isinstance(value, pl.DataFrame):
        return value.schema, value.rows()
    return (value.dtype, value.tolist()) if isinstance(value, np.ndarray) else value


def test_a_cached_trace_equals_the_readers(tmp_path):
    rng, path = random.Random(0), tmp_path / "p.json"
    whole = [FALLBACK.read_bytes(), on_openvino([[1, 9, 3]] * 2)]
    whole.append(as_bytes(events_of([[node("é", 90, inside=[[node("b", 5, **pool(3))]])]] * 4)))
    for number in range(cases(30)):
        raw = whole[number % len(whole)]
        path.write_bytes(raw[: rng.choice([len(raw), rng.randrange(len(raw) // 2, len(raw))])])
        opening.read_cached([path])
        assert contents(store.load(store.entry_of(path), path)) == contents(read([path]))


def test_a_change_in_the_middle_of_a_large_file_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "_SAMPLED_BYTES", 4)
    path = written(tmp_path, 100)
    ortview.load(path)
    os.utime(written(tmp_path, 101), ns=(1, 1))
    assert ortview.load(path).nodes()["median_us"][0] == 101


def test_a_changed_file_or_release_is_read_again(tmp_path, monkeypatch):
    path = written(tmp_path, 100)
    before, entry = path.stat(), store.entry_of(path)
    ortview.load(path)
    os.utime(written(tmp_path, 101), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ortview.load(path).nodes()["median_us"][0] == 101
    entry = store.entry_of(path)
    monkeypatch.setattr(store, "_release", lambda: b"later")
    assert store.entry_of(path) != entry


def test_a_damaged_entry_costs_only_time(tmp_path):
    rng, path = random.Random(0), written(tmp_path)
    expected, entry = contents(opening.read_cached([path])), store.entry_of(path)
    whole = entry.read_bytes()
    for _ in range(cases(30)):
        at = rng.randrange(len(whole))
        entry.write_bytes(whole[:at] + rng.choice([b"", bytes([whole[at] ^ 1]) + whole[at + 1 :]]))
        assert store.load(entry, path) is None
    assert contents(opening.read_cached([path])) == expected


def test_it_is_private_bounded_and_can_be_switched_off(tmp_path, cache, monkeypatch):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(ortview.load, [written(tmp_path)] * 4))
    (entry,) = cache.iterdir()
    assert (cache.stat().st_mode & 0o777, entry.stat().st_mode & 0o777) == (0o700, 0o600)
    monkeypatch.setattr(store, "MOST_BYTES", entry.stat().st_size * 3 // 2)
    os.utime(entry, (0, 0))
    ortview.load(written(tmp_path, 200, "q.json"))
    assert list(cache.iterdir()) == [store.entry_of(tmp_path / "q.json")]
    monkeypatch.setenv("ORTVIEW_NO_CACHE", "1")
    assert store.entry_of(tmp_path / "q.json") is None


def test_an_unwritable_cache_costs_only_time(tmp_path, cache):
    cache.write_text("a file")
    assert len(ortview.load(written(tmp_path)).runs()) == 3


def test_a_file_far_past_the_limit_is_refused_by_its_start(monkeypatch):
    monkeypatch.setattr(schema, "EVENTS", 3000)
    monkeypatch.setattr("ortview.reader.read._EVENTS_TO_JUDGE_BY", 100)
    raw = as_bytes(events_of([[node("a", 5)]] * 4000))
    with pytest.raises(ortview.OrtviewError, match="To judge by its start"):
        read([raw], stretch_bytes=1 << 16)
