"""How the thread pool was used."""

from ortview.analysis.profile import threads
from ortview.analysis.profile.scope import Scope
from ortview.core import units
from ortview.core.ort.names import display_name
from ortview.render import palette
from ortview.render.blocks import SWATCH, Heading, Phrases, Span
from ortview.render.board import Panel
from ortview.render.figures import Bars, hover
from ortview.views.profile.panels import Items
from ortview.views.profile.threads import core_list

_MOST_OPS, _MOST_WORKER_ROWS = 8, 16
_LABEL_ROOM = 1.7
_, _WORKING, _WAITING, _ = palette.POOL_PARTS


def work_and_waiting(scope: Scope) -> Items:
    pool = threads.pool(scope)
    if pool is None or not pool.cpu_us:
        return []
    ops, times_us, waits_us = (c.to_list() for c in threads.waiting_by_op(scope).head(_MOST_OPS))
    unit, scale = units.time_unit(longest_us := max(times_us) or 1)
    labels = [
        f"{units.duration(time_us)}, of which {units.duration(wait_us)} waiting"
        for time_us, wait_us in zip(times_us, waits_us, strict=True)
    ]
    titles = list(map(display_name, ops))
    hovers = list(map(hover, titles, labels))
    # The work is drawn over the whole bar, which leaves the waiting at its end.
    work = [
        (time_us - wait_us) / scale for time_us, wait_us in zip(times_us, waits_us, strict=True)
    ]
    marks = [
        Bars.ranked([time_us / scale for time_us in times_us], _WAITING, hovers, labels),
        Bars.ranked(work, _WORKING, hovers, [""] * len(work)),
    ]
    keys = (_WORKING, "working"), (_WAITING, "waiting for workers")
    return [
        Heading("Work and waiting by op", "the calling thread, in a typical run"),
        Phrases([[Span(SWATCH, colour), Span(label)] for colour, label in keys]),
        Panel(titles, marks, (0, longest_us / scale * _LABEL_ROOM), unit),
    ]


def worker_load(scope: Scope) -> Items:
    """A large pool shows its busiest and its least busy workers."""
    pool = threads.pool(scope)
    if pool is None or pool.active_threads < 2:
        return []
    workers, note = pool.threads.slice(1), "the number of parallel loops that each joined"
    if len(workers) > _MOST_WORKER_ROWS:
        ranked, half = workers.sort("tasks", descending=True), _MOST_WORKER_ROWS // 2
        note += f"; the {half} busiest and the {half} least busy of {len(workers)}"
        workers = ranked.head(half).vstack(ranked.tail(half))
    numbers, tasks, cores = (column.to_list() for column in workers)
    titles = [f"worker {number}" for number in numbers]
    hovers = [
        hover(title, units.count(count, "task"), f"cores {core_list(seen) or 'not seen'}")
        for title, count, seen in zip(titles, tasks, cores, strict=True)
    ]
    bars = Bars.ranked(tasks, _WORKING, hovers, [f"{count:,}" for count in tasks])
    return [
        Heading("Load on each worker", note),
        Panel(titles, [bars], (0, max(*tasks, 1) * 1.15), "tasks"),
    ]
