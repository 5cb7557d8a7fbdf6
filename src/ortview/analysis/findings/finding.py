"""What a rule returns: a diagnosis, with its cost and its remedy."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, Literal, NamedTuple

import polars as pl

from ortview.analysis.profile import placement, rankings
from ortview.analysis.profile.catalogue import IS_LAYER
from ortview.analysis.profile.scope import Scope
from ortview.core import strings, units
from ortview.core.metadata import NOT_STORED, Metadata
from ortview.core.ort import providers, session_code
from ortview.core.ort.names import display_name
from ortview.core.ort.settings import Plugin, Settings, provider_chain
from ortview.core.processes import shell_command

# A recording does not keep a program's command, whose arguments may be private.
YOUR_COMMAND = "YOUR_COMMAND"
# A command that starts a server would never end.
TUNING_A_SERVICE = (
    f"ortview run -o inputs --keep-inputs --duration 60s -- {YOUR_COMMAND}\n"
    "ortview tune inputs --save tuned"
)
_NEED_NEW_CODE = {"io-binding", "graph-capture", "denormals"}
Severity = Literal["warning", "note"]

# Below this much per run, nothing is worth a change to a model.
TRIVIAL_US = 100


@dataclass(frozen=True)
class Remedy:
    advice: str
    change: Settings | None = None  # `Settings.changed_by` applies it, and `code` prints it
    statements: tuple[str, ...] = ()  # Python, for what is no setting of the session
    command: str = ""  # one that measures it

    @property
    def code(self) -> list[str]:
        lines = session_code.change_lines(self.change) if self.change else []
        return [*lines, *self.statements]

    @property
    def text(self) -> str:
        """Fit to paste: where there is code, the advice is a comment above it."""
        advice = strings.visible(self.advice)
        command = strings.visible(self.command)
        if not self.code:
            return f"{advice}\n{command}" if command else advice
        measuring = [f"# To measure it: {command}"] if command else []
        return "\n".join([f"# {advice}", *self.code, *measuring])


def on_provider(scope: Scope, provider: str, options: Mapping[str, str]) -> Settings:
    """Make settings for a provider with these options, and those that it was recorded with."""
    metadata = scope.trace.metadata
    recorded = metadata.provider_options.get(provider, {}) if metadata else {}
    recorded = {key: "..." if value == NOT_STORED else value for key, value in recorded.items()}
    source = metadata.plugins.get(provider) if metadata else None
    if source is None:
        return Settings(provider_chain(provider, recorded | dict(options)))
    plugin = Plugin(module=source) if source.isidentifier() else Plugin(library=source)
    return Settings({provider: recorded | dict(options)}, {provider: plugin})


def _model(scope: Scope) -> str:
    metadata = scope.trace.metadata or Metadata()
    model = scope.graph.path if scope.graph and scope.graph.path else metadata.model_name
    if metadata.in_application and model and not scope.graph:  # it lies inside some library
        model = f"PATH/TO/{model}"
    return str(model or "MODEL.onnx")


def record_command(scope: Scope, provider: str, target: str = "why.json") -> str:
    key = providers.key(provider)
    return shell_command(["ortview", "record", _model(scope), "--provider", key, "-o", target])


def tune_command(scope: Scope, *names: str) -> str:
    """Write a `tune` command with the profile's model, provider, threads and sizes, where known."""
    metadata = scope.trace.metadata or Metadata()
    if metadata.is_genai:
        return "ortview tune GENAI_FOLDER"
    # This form has the session's real settings and inputs. It cannot change how tensors are bound.
    is_in_python = metadata.in_application and not metadata.is_native
    if is_in_python and not metadata.is_service and not _NEED_NEW_CODE & set(names):
        words = ["ortview", "tune", "--try", ",".join(names), "--save", "tuned"]
        return shell_command([*words, "--", YOUR_COMMAND])
    words = ["ortview", "tune", _model(scope), "--try", ",".join(names)]
    if accelerators := placement.accelerators(scope):
        words += ["--provider", providers.key(accelerators[0])]
        for key, value in metadata.provider_options.get(accelerators[0], {}).items():
            if value != NOT_STORED:
                words += ["--provider-option", f"{key}={value}"]
    for key, value in metadata.options.items():
        if key.startswith(("session.", "ep.", "optimization.")) and value != NOT_STORED:
            words += ["--config", f"{key}={value}"]
    if threads := metadata.options.get("intra_op_num_threads"):
        words += ["--threads", threads]
    for dim, size in metadata.dims.items():
        if dim not in metadata.assumed_dims and "+" not in dim:
            words += ["--dim", f"{dim}={size}"]
    return shell_command(words)


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong with a profile, or that its reader should know.

    id        the rule, such as "cpu-fallback"
    severity  "warning" deserves action; "note" explains how to read the profile
    title     one sentence
    cost_us   microseconds per run, or None where the file cannot tell
    detail    the evidence, in words
    nodes     the names of the nodes concerned, slowest first
    remedy    advice; where there is code, the advice is its first line, as a comment
    session   in an application, the session that it is about
    """

    id: str
    severity: Severity
    title: str
    cost_us: float | None
    detail: str
    nodes: list[str]
    remedy: str
    session: str | None = None


class RuleKind(Enum):
    """What a rule's findings are about, which decides how they are ranked and shown."""

    FAILURE = auto()  # it explains everything else, or makes it meaningless
    CAUSE = auto()  # something in the model, the session or the program
    SYMPTOM = auto()  # an effect whose cause it does not know
    DISTURBANCE = auto()  # other work on the machine, which is the last explanation
    NEXT_STEP = auto()  # general advice, for when no cause is known


@dataclass(frozen=True)
class Rule:
    id: str
    check: Callable[[Any], "Outcome"]  # of a scope, or of an application
    kind: RuleKind = RuleKind.CAUSE
    # Rules whose findings account for the same microseconds, and are shown in its place.
    explained_by: tuple[str, ...] = ()
    # Rules whose warnings are worse forms of it, so that `--fail-on` must count them too.
    worse_forms: tuple[str, ...] = ()
    is_notable: bool = False  # even as a note, it is shown wherever warnings are
    answers_a_question: bool = False  # its advice is what the reader came for
    needs_nodes: bool = True
    is_about_layers: bool = False  # it also applies to a vendor's file that was opened alone
    needs_every_run: bool = False  # sampled runs would mislead it
    depends_on_the_moment: bool = False  # another recording of the same model may not have it


@dataclass(frozen=True)
class Diagnosis:
    """A finding as a rule states it."""

    severity: Severity
    title: str
    remedy: Remedy
    detail: str = ""
    cost_us: float | None = None
    nodes: pl.DataFrame | None = None  # with the columns node and name
    run: int | None = None  # where the evidence is, if not in the typical run
    once_us: float = 0  # what it costs a session, and not each run

    rule: Rule = field(default=Rule("", lambda _: None), repr=False)  # `evaluate` fills it in

    @property
    def is_warning(self) -> bool:
        return self.severity == "warning"

    @property
    def needs_action(self) -> bool:
        return self.is_warning or self.rule.is_notable

    def finding(self) -> Finding:
        return Finding(
            id=self.rule.id,
            severity=self.severity,
            title=strings.visible(self.title),
            cost_us=self.cost_us,
            detail=strings.visible(self.detail),
            nodes=[] if self.nodes is None else self.nodes["name"].to_list(),
            remedy=self.remedy.text,
        )


@dataclass(frozen=True)
class NotEvaluated:
    """A rule's answer where the profile lacks what it needs. That is not the same as all clear."""

    reason: str


Outcome = Diagnosis | NotEvaluated | None

NO_NODES = NotEvaluated("the selected runs have no node events")
NO_SHAPES = NotEvaluated("the file has no shapes, which need ONNX Runtime 1.11")
LAUNCH_TIMES = NotEvaluated("the node times may cover only the launch of each node")


def severity_of(cost_us: float) -> Severity:
    return "warning" if cost_us >= TRIVIAL_US else "note"


def evaluate(rules: Iterable[Rule], subject: Any) -> dict[str, Outcome]:
    """Apply each rule to a scope or an application, and give the outcomes by the rules' ids."""
    outcomes = {}
    for rule in rules:
        outcome = rule.check(subject)
        if isinstance(outcome, Diagnosis):
            outcome = replace(outcome, rule=rule)
        outcomes[rule.id] = outcome
    return outcomes


def unexplained(outcomes: dict[str, Outcome], others: Collection[str] = ()) -> list[Diagnosis]:
    """List the diagnoses that none of the others, and none of the ids in `others`, explains."""
    stated = {key: value for key, value in outcomes.items() if isinstance(value, Diagnosis)}
    causes = {*stated, *others}
    return [one for one in stated.values() if causes.isdisjoint(one.rule.explained_by)]


def op_names(nodes: pl.DataFrame, most: int = 3) -> str:
    """List the ops of some rows in their order, as in `Resize and Det`."""
    return units.listing([display_name(op) for op in nodes["op"].unique(maintain_order=True)], most)


def per_run(cost_us: float) -> str:
    return f"{units.duration(cost_us)} per run"


def sentences(*parts: str | None) -> str:
    return " ".join(part for part in parts if part)


class Share(NamedTuple):
    nodes: pl.DataFrame
    cost_us: float
    share: float  # of the typical run

    @classmethod
    def of(cls, scope: Scope, which: pl.Expr) -> "Share":
        """Choose among ORT's own nodes. A provider's layers have other causes and cures."""
        nodes = rankings.by_node(scope).filter(~IS_LAYER).filter(which)
        return cls(nodes, *nodes.select("run_time_us", "run_share").sum().row(0))

    @classmethod
    def of_nodes(cls, scope: Scope, numbers: list[int]) -> "Share":
        return cls.of(scope, pl.col("node").is_in(numbers))

    def __str__(self) -> str:
        return f"{per_run(self.cost_us)} ({units.share(self.share)})"

    def diagnosis(self, title: str, remedy: Remedy, detail: str = "") -> Diagnosis:
        return Diagnosis(severity_of(self.cost_us), title, remedy, detail, self.cost_us, self.nodes)
