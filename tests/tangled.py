"""A profile and an application in which every call and every run has a length of its own."""

import msgspec
from support import as_bytes, events_of, node, pool

from ortview.core.manifest import Manifest, StoredSession


def tangled_profile(seed=0, threads=2):
    """Threads call a model with a loop at once. Each call's length tells it from the others."""
    lengths = iter(range(300 + seed, 999))

    def call(name, op="MatMul", on="CPU"):
        length = next(lengths)
        memory = {
            "mem_bytes_in_use": str(length * 1000),
            "mem_arena_held": "9000000",
            "mem_in_use_peak": "999000",
        }
        return node(name, length, op, on, **memory, **pool(length // 2))

    events = []
    for thread in range(1, threads + 1):
        runs = []
        for _ in range(3):
            passes = [[call("/rnn/cell/MatMul"), call("/rnn/cell/Tanh", "Tanh")] for _ in range(3)]
            inside_us = sum(one["dur"] + 1 for own in passes for one in own)
            layers = [call(f"/enc/layer.{n}/{op}", op) for n in range(3) for op in ("Conv", "Relu")]
            runs.append(
                [
                    *layers,
                    node("/rnn/Loop", inside_us + 9, "Loop", inside=passes),
                    call("/head/Gemm", "Gemm", "XNNPACK"),
                ]
            )
        own = events_of(runs)[thread > 1 :]
        events += [one | {"tid": thread, "ts": one["ts"] + 1500 * (thread - 1)} for one in own]
    return as_bytes(events)


def write_tangled_application(folder, sessions=14):
    """Each session has a failed run before two good ones, and then one without nodes.

    The run that a session's profile calls n takes 3000 + 100 × session + n µs.
    """
    folder.mkdir()
    stored = []
    for number in range(sessions):
        name, offset_us, thread = f"model-{number}", 1000 * number, number % 2
        events, runs = [], [(offset_us, 2000, thread)]
        for run in range(2):
            length_us, start_us = 3000 + 100 * number + run, 20_000 * (run + 1)
            own = events_of([[node(f"/{name}/Conv", length_us, "Conv")]], gap=0, outside=0)[1:]
            events += [one | {"ts": start_us} for one in own]
            runs.append((offset_us + start_us, length_us, thread))
        runs.append((offset_us + 60_000, 2500, thread))
        (folder / f"{name}.json").write_bytes(as_bytes(events))
        stored.append(
            StoredSession(
                name,
                f"{name}.json",
                pid=1,
                model_key=name,
                offset_us=offset_us,
                runs=runs,
                failed_runs=1,
            )
        )
    (folder / "application.json").write_bytes(
        msgspec.json.encode(Manifest(1, "app.py", 80_000, sessions=stored))
    )
    return folder
