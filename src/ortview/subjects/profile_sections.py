"""The tabs of a profile. Charts are imported only where a frontend draws them."""

from functools import partial

from ortview.analysis import roofline
from ortview.analysis.inside import expand_partitions
from ortview.analysis.memory import has_memory
from ortview.analysis.modules import has_modules
from ortview.analysis.scope import Scope
from ortview.subjects.base import Figure, FigureLink, Section, figures_of
from ortview.views import findings, header, memory, provider_use, runs, slowest, threads
from ortview.views.blocks import Block

_OWN_TABS = {"module": "Modules", "headroom": "Roofline"}


def _ranking(scope: Scope, by: str, find: str) -> list[Block]:
    blocks = slowest.view(scope, by, find)
    if by == "module" and has_modules(expand_partitions(scope)):
        blocks.insert(1, slowest.flame(scope, find))
    return blocks


def _ranking_figures(scope: Scope, by: str) -> list[Figure]:
    from ortview.charts.modules import flame_graph
    from ortview.charts.roofline import roofline_figure

    if by == "module" and has_modules(expand_partitions(scope)):
        return [Figure("the flame graph", flame_graph(scope), FigureLink.NODE)]
    if by == "headroom" and roofline.whole(scope):
        return [Figure("the roofline", roofline_figure(scope), FigureLink.NODE)]
    return []


def _memory_figures(scope: Scope) -> list[Figure]:
    from ortview.charts.memory import allocators

    if len(scope.calls) and has_memory(scope.trace):
        return [Figure("the memory chart", allocators(scope), FigureLink.NODE)]
    return []


def _run_figures(scope: Scope) -> list[Figure]:
    from ortview.charts.latency import by_input_size, by_run, with_input_sizes

    figures = [Figure("the chart of latency by run", by_run(scope), FigureLink.RUN)]
    if with_input_sizes(scope)["elements"].n_unique() > 1:
        title = "the chart of latency by input size"
        figures.append(Figure(title, by_input_size(scope), FigureLink.RUN))
    return figures


def _thread_figures(scope: Scope) -> list[Block | Figure]:
    from ortview.charts import threads as charts

    return figures_of(charts.work_and_waiting(scope), FigureLink.OP) + figures_of(
        charts.worker_load(scope)
    )


def sections(scope: Scope) -> list[Section]:
    covers = header.selection(scope)
    of_nodes = partial(Section, covers=covers, follows_run=True)
    rankings = [
        of_nodes(
            title=by,
            blocks=partial(_ranking, scope, by),
            figures=partial(_ranking_figures, scope, by),
            group="Slowest",
            own_tab=_OWN_TABS.get(by, ""),
        )
        for by in slowest.groupings(scope)
    ]
    return [
        *rankings,
        of_nodes(title="Providers", blocks=partial(provider_use.view, scope)),
        of_nodes(
            title="Threads",
            blocks=partial(threads.view, scope),
            figures=partial(_thread_figures, scope),
        ),
        of_nodes(
            title="Memory",
            blocks=partial(memory.view, scope),
            figures=partial(_memory_figures, scope),
        ),
        Section(
            "Findings",
            covers,
            partial(findings.view, scope),
            warnings=findings.warning_count(scope),
        ),
        Section("Runs", "every run", partial(runs.view, scope), partial(_run_figures, scope)),
    ]
