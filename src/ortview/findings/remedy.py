"""What to do about a finding: advice, and the change to the session that carries it out."""

from collections.abc import Mapping
from dataclasses import dataclass

from ortview.analysis.scope import Scope
from ortview.core import strings
from ortview.ort import session_code
from ortview.ort.settings import Plugin, Settings, provider_chain


@dataclass(frozen=True)
class Remedy:
    advice: str
    change: Settings | None = None  # `Settings.changed_by` applies it, and `code` prints it
    statements: tuple[str, ...] = ()  # Python, for what is no setting of the session

    @property
    def code(self) -> list[str]:
        lines = session_code.change_lines(self.change) if self.change else []
        return [*lines, *self.statements]

    @property
    def text(self) -> str:
        """Fit to paste: where there is code, the advice is a comment above it."""
        advice = strings.visible(self.advice)
        return "\n".join([f"# {advice}", *self.code]) if self.code else advice


def on_provider(scope: Scope, provider: str, options: Mapping[str, str]) -> Settings:
    """A provider with these options, and those that it was recorded with."""
    facts = scope.trace.facts
    recorded = facts.provider_options.get(provider, {}) if facts else {}
    source = facts.plugins.get(provider) if facts else None
    if source is None:
        return Settings(provider_chain(provider, recorded | dict(options)))
    plugin = Plugin(module=source) if source.isidentifier() else Plugin(library=source)
    return Settings({provider: recorded | dict(options)}, {provider: plugin})
