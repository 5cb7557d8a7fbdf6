"""Feed mutated samples to the reader and every view. Anything but an OrtviewError is a fault.

python scripts/fuzz.py SECONDS [SEED] [MORE_PROFILES...]
"""

import gzip
import random
import re
import sys
import time
import traceback
from collections import Counter
from functools import cache
from pathlib import Path

import ortview
from ortview.render.console import plain
from ortview.views.profile import detail, findings, memory, providers, runs, slowest, threads

SAMPLES = Path(__file__).parent.parent / "sample_profiles"
NUMBERS = [
    b"0",
    b"-1",
    b"1",
    b"1e308",
    b"0.5",
    b"9" * 18,
    b"9" * 30,
    b"2147483648",
    b"null",
    b'""',
    b"[]",
]
SCRAPS = [
    b'"',
    b"\\",
    b"{",
    b"}",
    b"[",
    b"]",
    b",",
    b"\n",
    b"\x00",
    b"\xff",
    b"\\ud800",
    b'{"cat":',
    b"/",
]
WORDS = [
    b"Node",
    b"Session",
    b"Kernel",
    b"Api",
    b"model_run",
    b"Loop",
    b"MemcpyToHost",
    b"_kernel_time",
    b"",
]


def excerpt(raw):
    lines = raw.splitlines(keepends=True)
    return b"".join(lines if len(lines) < 130 else lines[:100] + lines[-30:])


@cache
def seeds():
    return [excerpt(path.read_bytes()) for path in sorted(SAMPLES.glob("*.json"))]


def _replace_some(raw, pattern, options, rng):
    places = list(re.finditer(pattern, raw))
    if not places:
        return raw
    place, new = rng.choice(places), rng.choice(options)
    if rng.random() < 0.2 and len(place[0]) > 3:
        return raw.replace(place[0], new)
    return raw[: place.start()] + new + raw[place.end() :]


def mutated(raw, rng):
    for _ in range(rng.choice([1, 1, 2, 5, 20])):
        at, lines = rng.randrange(len(raw) + 1), raw.splitlines(keepends=True) or [b""]
        first, second = sorted(rng.randrange(len(lines)) for _ in range(2))
        match rng.randrange(8):
            case 0:
                raw = raw[:at] + rng.choice(SCRAPS) + raw[at + rng.randrange(3) :]
            case 1:
                raw = _replace_some(raw, rb"\d+", NUMBERS, rng)
            case 2:
                raw = _replace_some(
                    raw, rb'(?:(?<="dur" :)|(?<="ts" :)|(?<="tid" :))\d+', NUMBERS, rng
                )
            case 3:
                raw = _replace_some(raw, rb'(?<=")[\w/.:&]+(?=")', WORDS, rng)
            case 4:
                raw = b"".join(lines[:first] + lines[second:])
            case 5:
                raw = b"".join(lines[:second] + lines[first:])[:400_000]
            case 6:
                raw = _replace_some(raw, rb"\[[^\n\[]*?\]|\{[^\n{]*?\}", NUMBERS, rng)
            case _:
                raw = raw[:at]
    return gzip.compress(raw, 1)[: rng.randrange(len(raw) + 1)] if rng.random() < 0.05 else raw


def outcome(raw):
    try:
        profile = ortview.load(raw)
        scope = profile._scope
        repr(profile), profile.to_dict(), profile.calls(), profile._repr_mimebundle_()
        for view in (findings, memory, providers, runs, threads):
            plain(view.view(scope))
        for by in slowest.TITLES:
            plain(slowest.view(scope, by, most=5))
        if len(scope.trace.calls):
            plain(detail.view(scope, len(scope.trace.calls) // 2))
        repr(ortview.compare(profile, profile.select("all")))
    except ortview.OrtviewError:
        return "refused"
    return "result"


def main(seconds, seed="0", *paths):
    rng, counts, end_s = random.Random(seed), Counter(), time.monotonic() + float(seconds)
    sources = seeds() + [excerpt(Path(path).read_bytes()) for path in paths]
    while time.monotonic() < end_s:
        raw = mutated(rng.choice(sources), rng)
        try:
            counts[outcome(raw)] += 1
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a panic in polars is no Exception
            frames = [
                f for f in traceback.extract_tb(error.__traceback__) if "ortview" in f.filename
            ]
            fault = f"{Path(frames[-1].filename).name}:{frames[-1].lineno} {type(error).__name__}"
            if fault not in counts:
                Path(f"fault-{seed}-{len(counts)}.json").write_bytes(raw)
                print(f"fault-{seed}-{len(counts)}.json: {fault}: {error}"[:300], flush=True)
            counts[fault] += 1
    print(dict(counts))
    return int(bool(counts.keys() - {"result", "refused"}))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
