"""The Threads tab: how the intra-op thread pool was used."""

from dataclasses import replace

import polars as pl

from ortview.analysis.profile import rankings, threads
from ortview.analysis.profile.budget import breakdown, share_of_run
from ortview.analysis.profile.scope import Scope
from ortview.analysis.profile.threads import Pool
from ortview.core import units
from ortview.core.ort import providers
from ortview.core.ort.names import display_name
from ortview.render import figures, palette
from ortview.render.blocks import (
    POOL_PARTS,
    SWATCH,
    Bar,
    Block,
    Figure,
    FigureLink,
    Heading,
    Phrases,
    Portion,
    Span,
    Table,
    Text,
    muted,
)
from ortview.render.figures import Panel, Spec
from ortview.views.filtering import of_wanted_nodes, slowest_wanted
from ortview.views.profile import columns
from ortview.views.profile.header import no_nodes

_TASK_BAR_CELLS = 8
_WORTH_SHARING_US = 100
_MOST_OPS, _MOST_WORKER_ROWS = 8, 16
_, _WORKING, _WAITING, _ = palette.POOL_PARTS
_NOT_ON_THE_CPU = "No node ran on the CPU, and other providers do not use the pool."


def parts(scope: Scope, pool: Pool) -> list[Portion]:
    """Say what the calling thread did in the CPU nodes of a typical run."""
    times_us = (pool.distribution_us, pool.own_us, pool.wait_us, pool.serial_us)
    scale = breakdown(scope).get(providers.CPU, 0) / max(sum(times_us), 1)
    return [
        Portion(label, time_us * scale, units.share(share_of_run(scope, time_us * scale)), colour)
        for label, time_us, colour in zip(POOL_PARTS, times_us, palette.POOL_PARTS, strict=True)
    ]


def core_list(cores: list[int]) -> str:
    """Write a list of cores, as in `0-3,8`."""
    stretches: list[list[int]] = []
    for core in cores:
        if stretches and core == stretches[-1][-1] + 1:
            stretches[-1].append(core)
        else:
            stretches.append([core])
    written: list[str] = []
    for stretch in stretches:
        written += [f"{stretch[0]}-{stretch[-1]}"] if len(stretch) > 2 else map(str, stretch)
    return ",".join(written)


def description(pool: Pool) -> str:
    workers = units.count(pool.size - 1, "worker")
    text = f"The session has {pool.size} threads: the calling thread and {workers}."
    if idle := pool.size - pool.active_threads:
        text += f" {units.count(idle, 'worker')} did no work."
    if pool.knows_cores:
        text += f" They ran on {units.count(len(pool.cores), 'core')}."
    return text


def absence(scope: Scope) -> str:
    how = "To see them, set `intra_op_num_threads` to 2 or more, and record again."
    if threads.has_one_thread(scope):
        return f"The session has one thread, so there are no thread-pool statistics. {how}"
    return (
        "There are no thread-pool statistics. Either the session had one thread, or ONNX Runtime "
        f"was older than 1.8. {how}"
    )


def _workers(pool: Pool) -> Phrases:
    rows = pool.threads.slice(1).rows()
    most = max((tasks for _, tasks, _ in rows), default=0)
    seen = [core_list(cores) if len(cores) < 5 else f"{len(cores)} cores" for _, _, cores in rows]
    seen = [f"core {text}" if text[-1:].isdigit() else text for text in seen]
    items = [
        [
            Span(f"#{thread:<{len(str(len(rows)))}} ", "muted"),
            Span(palette.bar(tasks / max(most, 1), _TASK_BAR_CELLS), palette.colour(providers.CPU)),
            Span(f" {tasks:>{len(f'{most:,}')},} "),
            Span(text.ljust(max(map(len, seen))), "muted"),
        ]
        for (thread, tasks, _), text in zip(rows, seen, strict=True)
    ]
    return Phrases(items, is_grid=True)


def pool_bar(scope: Scope, pool: Pool) -> Bar:
    return Bar("CPU nodes", parts(scope, pool))


def _without_a_pool(scope: Scope, find: str) -> list[Block]:
    nodes = slowest_wanted(scope, find).filter(
        pl.col("median_us") >= _WORTH_SHARING_US, provider=providers.CPU
    )
    share = units.share(float(nodes["run_share"].sum()))
    note = f"they are long enough for more threads to help, and take {share} of the run"
    shown = [columns.NODE, columns.OP, columns.TIME, columns.SHARE]
    table = Table(shown, nodes, "There are none.")
    return [
        muted(absence(scope)),
        Heading(f"CPU nodes of {_WORTH_SHARING_US} µs or more", note),
        table,
    ]


def view(scope: Scope, find: str = "") -> list[Block]:
    pool = threads.pool(scope)
    if pool is None:
        return [reason] if (reason := no_nodes(scope)) else _without_a_pool(scope, find)
    blocks: list[Block] = [Heading("Threads", description(pool))]
    if not pool.cpu_us:
        return [*blocks, muted(_NOT_ON_THE_CPU)]
    blocks.append(pool_bar(scope, pool))
    for part in parts(scope, pool):
        times = Span(f"{part.label:<20}{units.duration(part.value):>8}  ")
        blocks.append(
            Text([Span(SWATCH, part.colour), times, Span(POOL_PARTS[part.label], "muted")], hang=32)
        )
    blocks.append(
        muted(
            "These are the calling thread's times in a typical run. ONNX Runtime does not "
            "time the workers."
        )
    )
    if pool.active_threads > 1:
        blocks += [
            Heading("Tasks per worker", "and the cores that each worker ran on"),
            _workers(pool),
            muted("A task is one worker joining one parallel loop, not a fixed amount of work."),
        ]
    blocks.append(Heading("Nodes that ran mostly on one thread", "this is normal for small ops"))
    shown = [
        columns.NODE,
        columns.OP,
        columns.TIME,
        columns.SHARE,
    ]
    empty = "Nothing matches the filter." if find else "Every CPU node used the pool."
    return [
        *blocks,
        Table(
            [*shown, columns.INPUTS],
            of_wanted_nodes(scope, threads.serial_nodes(scope), find),
            empty,
            full_bar=rankings.by_node(scope)["run_share"][0],
        ),
    ]


def parts_panel(title: str, shown: list[Portion], note: str = "") -> Panel:
    """Chart the parts of a stacked bar, with a row for each."""
    names, times_us = [part.label for part in shown], [part.value for part in shown]
    colours = [part.colour for part in shown]
    labels = [f"{units.duration(part.value)}, {part.text}" for part in shown]
    return figures.ranking(title, names, times_us, colours, labels, note=note)


def _work_and_waiting(scope: Scope) -> Panel:
    rows = threads.waiting_by_op(scope).head(_MOST_OPS)
    ops, times_us, waits_us = (column.to_list() for column in rows)
    labels = [
        f"{units.duration(time_us)}, of which {units.duration(wait_us)} waiting"
        for time_us, wait_us in zip(times_us, waits_us, strict=True)
    ]
    title, note = "Work and waiting by op", "the calling thread, in a typical run"
    panel = figures.ranking(
        title, list(map(display_name, ops)), times_us, _WAITING, labels, note=note
    )
    # The work is drawn over the whole bar, which leaves the waiting at its end.
    (whole,), working = panel.traces, 1 - rows["waiting_us"] / rows["run_time_us"].clip(1e-9)
    lengths = (working * pl.Series(whole["x"], dtype=pl.Float64)).to_list()
    work = whole | {"x": lengths, "text": [""] * len(ops), "marker": {"color": _WORKING}}
    return replace(panel, traces=[whole, work])


def _worker_load(pool: Pool) -> Panel:
    """Chart the tasks of each worker. A large pool shows its busiest and its least busy."""
    workers, note = pool.threads.slice(1), "the number of parallel loops that each joined"
    if len(workers) > _MOST_WORKER_ROWS:
        ranked, half = workers.sort("tasks", descending=True), _MOST_WORKER_ROWS // 2
        note = f"the {half} busiest and the {half} least busy of {len(workers)}"
        workers = ranked.head(half).vstack(ranked.tail(half))
    numbers, tasks, cores = (column.to_list() for column in workers)
    return figures.ranking(
        "Load on each worker",
        [f"worker {number}" for number in numbers],
        tasks,
        _WORKING,
        [f"{count:,}" for count in tasks],
        note=note,
        details=[[f"cores {core_list(seen) or 'not seen'}"] for seen in cores],
        unit_of=lambda _: ("tasks", 1),
    )


def panels(scope: Scope) -> list[Panel]:
    pool = threads.pool(scope)
    if pool is None or not pool.cpu_us:
        return []
    return [_work_and_waiting(scope), *([_worker_load(pool)] if pool.active_threads > 1 else [])]


def charts(scope: Scope) -> list[Figure]:
    return [Figure(figures.stacked(panel), FigureLink.OP) for panel in panels(scope)]


def figure(scope: Scope) -> Spec:
    pool = threads.pool(scope)
    if pool is None or not pool.cpu_us:
        return figures.message(_NOT_ON_THE_CPU if pool else absence(scope), "Threads")
    whole = parts_panel("Threads", parts(scope, pool), description(pool))
    return figures.stacked(whole, *panels(scope))
