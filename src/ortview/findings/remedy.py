"""What to do about a finding: advice, and the change to the session that carries it out."""

from collections.abc import Mapping
from dataclasses import dataclass

from ortview.analysis import placement
from ortview.analysis.scope import Scope
from ortview.core import strings
from ortview.core.facts import NOT_STORED, Facts
from ortview.core.processes import shell_command
from ortview.ort import providers, session_code
from ortview.ort.settings import Plugin, Settings, provider_chain

# A recording does not keep a program's command, whose arguments may be private.
YOUR_COMMAND = "YOUR_COMMAND"
_NEED_NEW_CODE = {"io-binding", "graph-capture", "denormals"}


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
    """A provider with these options, and those that it was recorded with."""
    facts = scope.trace.facts
    recorded = facts.provider_options.get(provider, {}) if facts else {}
    recorded = {key: "..." if value == NOT_STORED else value for key, value in recorded.items()}
    source = facts.plugins.get(provider) if facts else None
    if source is None:
        return Settings(provider_chain(provider, recorded | dict(options)))
    plugin = Plugin(module=source) if source.isidentifier() else Plugin(library=source)
    return Settings({provider: recorded | dict(options)}, {provider: plugin})


def _model(scope: Scope) -> str:
    facts = scope.trace.facts or Facts()
    model = scope.graph.path if scope.graph and scope.graph.path else facts.model_name
    if facts.in_application and model and not scope.graph:  # it lies inside some library
        model = f"PATH/TO/{model}"
    return str(model or "MODEL.onnx")


def record_command(scope: Scope, provider: str, target: str = "why.json") -> str:
    key = providers.key(provider)
    return shell_command(["ortview", "record", _model(scope), "--provider", key, "-o", target])


def tune_command(scope: Scope, *names: str) -> str:
    """With the model, the provider, the threads and the sizes of the profile, where known."""
    facts = scope.trace.facts or Facts()
    if facts.is_genai:
        return "ortview tune GENAI_FOLDER"
    # This form has the session's real settings and inputs. It cannot change how tensors are bound.
    if facts.in_application and not facts.is_native and not _NEED_NEW_CODE & set(names):
        words = ["ortview", "tune", "--try", ",".join(names), "--save", "tuned"]
        return shell_command([*words, "--", YOUR_COMMAND])
    words = ["ortview", "tune", _model(scope), "--try", ",".join(names)]
    if accelerators := placement.accelerators(scope):
        words += ["--provider", providers.key(accelerators[0])]
        for key, value in facts.provider_options.get(accelerators[0], {}).items():
            if value != NOT_STORED:
                words += ["--provider-option", f"{key}={value}"]
    for key, value in facts.options.items():
        if key.startswith(("session.", "ep.", "optimization.")) and value != NOT_STORED:
            words += ["--config", f"{key}={value}"]
    if threads := facts.options.get("intra_op_num_threads"):
        words += ["--threads", threads]
    for dim, size in facts.dims.items():
        if dim not in facts.assumed_dims and "+" not in dim:
            words += ["--dim", f"{dim}={size}"]
    return shell_command(words)
