"""Applications with known times."""

import msgspec
from support import as_bytes, events_of, node

from ortview.core.manifest import Manifest, Place, StoredSession


def write_application(folder, detect_us=1000, loads=1, save_us=0, **manifest):
    """Ready at 10 ms. `read` overlaps the second half of each of `detect`'s six runs."""
    folder.mkdir()
    sessions = []
    for name, dur_us, offset_us in (("detect", detect_us, 10_000), ("read", 998, 10_500)):
        events = events_of([[node(f"/{name}/Conv", dur_us, "Conv")]] * 6, gap=0, outside=0)
        runs = []
        for number in range(6):
            for event in events[1 + 3 * number : 4 + 3 * number]:
                event["ts"] = number * 20_000
            runs.append((offset_us + number * 20_000, dur_us, 0))
        (folder / f"{name}.json").write_bytes(as_bytes(events[1:]))
        known = {"providers": ["CPUExecutionProvider"], "offset_us": offset_us, "runs": runs}
        sessions.append(
            StoredSession(
                name, f"{name}.json", pid=1, model_key=name, created=(9000, 1000), **known
            )
        )
    for number in range(1, loads):
        at_us = number * 20_000 + 15_000
        again = {"created": (at_us, 9000), "runs": [(at_us + 9000, 10, 0)]}
        sessions.append(StoredSession(f"again-{number}", pid=1, model_key="again", **again))
    samples = [(15_000 + n * 20_000, 1000, int(n == 5), 0) for n in range(6)]
    places = [Place("resize", "app.py", 7), Place("<b>save", "app.py", 9)]
    samples += [(130_000 + at_us, 1000, 1, 0) for at_us in range(0, save_us, 1000)]
    contents = {"sessions": sessions, "places": places, "samples": samples}
    stored = Manifest(1, "app.py", 130_000 + save_us, **contents, **manifest)
    (folder / "application.json").write_bytes(msgspec.json.encode(stored))
    return folder
