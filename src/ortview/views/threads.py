"""The intra-op thread pool, with each figure in plain words."""

from ortview.analysis import hotspots, threads
from ortview.analysis.scope import Scope
from ortview.analysis.threads import Pool
from ortview.core import units
from ortview.ort import providers
from ortview.views import columns, glyphs, palette
from ortview.views.blocks import (
    SWATCH,
    Bar,
    Block,
    Heading,
    Phrases,
    Portion,
    Span,
    Table,
    Text,
    muted,
)
from ortview.views.header import no_nodes

_MEANINGS = {
    "handing out": "the calling thread gives work to the pool",
    "own share": "it does its part of the parallel loops",
    "waiting": "it has finished, and waits for the workers",
    "serial": "outside parallel loops, profiler overhead included",
}
_TASK_BAR_CELLS = 8


def parts(scope: Scope, pool: Pool) -> list[Portion]:
    times_us = (pool.distribution_us, pool.own_us, pool.wait_us, pool.serial_us)
    return [
        Portion(
            label,
            time_us / scope.node_run_count,
            units.share(time_us / max(sum(times_us), 1)),
            colour,
        )
        for label, time_us, colour in zip(_MEANINGS, times_us, palette.POOL_PARTS, strict=True)
    ]


def core_list(cores: list[int]) -> str:
    """`0-3,8`."""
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
    text = f"pool of {pool.size}: the caller and {units.count(pool.size - 1, 'worker')}"
    if idle := pool.size - pool.active_threads:
        text += f" ({idle} took no task)"
    if pool.knows_cores:
        text += f"; {units.count(len(pool.cores), 'core')} seen"
    return text


def absence(scope: Scope) -> str:
    if threads.has_one_thread(scope):
        return "One thread: ONNX Runtime records no pool statistics."
    return "No pool statistics: the session had one thread, or ONNX Runtime was older than 1.8."


def brief(scope: Scope) -> list[Block]:
    pool = threads.pool(scope)
    if pool is None:
        return [Heading("Threads", absence(scope))] if len(scope.calls) else []
    bar = [Bar("CPU", parts(scope, pool))] if pool.cpu_us else []
    return [Heading("Threads", description(pool)), *bar]


def _workers(pool: Pool) -> Phrases:
    rows = pool.threads.slice(1).rows()
    most = max((tasks for _, tasks, _ in rows), default=0)
    seen = [core_list(cores) if len(cores) < 5 else f"{len(cores)} cores" for _, _, cores in rows]
    seen = [f"core {text}" if text[-1:].isdigit() else text for text in seen]
    items = [
        [
            Span(f"#{thread:<{len(str(len(rows)))}} ", "muted"),
            Span(glyphs.bar(tasks / max(most, 1), _TASK_BAR_CELLS), palette.colour(providers.CPU)),
            Span(f" {tasks:>{len(f'{most:,}')},} "),
            Span(text.ljust(max(map(len, seen))), "muted"),
        ]
        for (thread, tasks, _), text in zip(rows, seen, strict=True)
    ]
    return Phrases(items, is_grid=True)


def view(scope: Scope, find: str = "") -> list[Block]:
    pool = threads.pool(scope)
    if pool is None:
        return [no_nodes(scope) or muted(absence(scope))]
    if not pool.cpu_us:
        return [
            *brief(scope),
            muted("No node ran on the CPU. The pool says nothing about other providers."),
        ]
    blocks = brief(scope)
    for part in parts(scope, pool):
        figures = Span(f"{part.label:<12}{units.duration(part.value):>8}  ")
        blocks.append(
            Text(
                [Span(SWATCH, part.colour), figures, Span(_MEANINGS[part.label], "muted")], hang=24
            )
        )
    blocks.append(
        muted("Times are per run. ORT records no worker time, so there is no utilisation.")
    )
    if pool.active_threads > 1:
        blocks += [
            Heading("Tasks per worker", "and the cores it was seen on"),
            _workers(pool),
            muted("A task is one worker joining one parallel loop, not a fixed amount of work."),
        ]
    blocks.append(Heading("Hardly used the pool", "small ops are serial by design"))
    shown = [
        columns.NODE,
        columns.OP,
        columns.TIME,
        columns.SHARE,
    ]
    empty = "Nothing matches the filter." if find else "Every CPU node used it."
    return [
        *blocks,
        Table(
            [*shown, columns.INPUTS],
            threads.serial_nodes(scope, find),
            empty,
            full_bar=hotspots.by_node(scope)["typical_share"][0],
        ),
    ]
