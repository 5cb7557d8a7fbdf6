"""How a session is made and run, as plain data. `session_code` turns it into Python."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from typing import NamedTuple

from ortview.core.errors import OrtviewError
from ortview.core.ort import providers

OPTIMISATION_LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
SPINNING = "session.intra_op.allow_spinning"
FOLD_DEQUANTIZE = "session.disable_quant_qdq"
DENORMALS_AS_ZERO = "session.set_denormal_as_zero"
ProviderChoice = str | tuple[str, Mapping[str, object]]
ProviderTable = dict[str, dict[str, str]]  # in order of preference, each with its options


class Plugin(NamedTuple):
    """Where a plugin provider comes from: an installed module, or the path of a library."""

    module: str | None = None
    library: str | None = None


class Binding(StrEnum):
    """How a run gets its inputs and outputs, other than through `session.run`."""

    OUTPUTS = "outputs"  # they stay on the provider's device
    FIXED = "fixed"  # both keep their addresses on the device, as a captured graph needs


@dataclass(frozen=True)
class Settings:
    """What is None or empty is left to ORT."""

    providers: ProviderTable = field(default_factory=dict)
    plugins: dict[str, Plugin] = field(default_factory=dict)  # by provider
    custom_ops: tuple[str, ...] = ()  # libraries
    threads: int | None = None
    optimization: str | None = None
    is_sequential: bool | None = None
    has_arena: bool | None = None
    has_memory_pattern: bool | None = None
    optimized_model_path: str | None = None
    fixed_dims: dict[str, int] = field(default_factory=dict)
    config: dict[str, str] = field(default_factory=dict)
    binding: Binding | None = None
    inter_op_threads: int | None = None
    has_memory_reuse: bool | None = None
    is_deterministic: bool | None = None

    def __post_init__(self) -> None:
        if self.optimization is not None and self.optimization not in OPTIMISATION_LEVELS:
            levels = ", ".join(OPTIMISATION_LEVELS)
            raise OrtviewError(f"{self.optimization!r} is not an optimisation level. Use {levels}.")
        if self.threads is not None and self.threads < 0:
            raise OrtviewError("The number of threads cannot be negative.")

    @property
    def first_provider(self) -> str:
        return next(iter(self.providers), providers.CPU)

    def changed_by(self, change: "Settings") -> "Settings":
        """Return these settings with all that `change` sets. Its providers come first."""
        updates = {}
        for name in (setting.name for setting in fields(self)):
            old, new = getattr(self, name), getattr(change, name)
            if isinstance(new, dict):
                updates[name] = old | new
            elif new not in (None, ()):
                updates[name] = new
        updates["providers"] = {
            name: self.providers.get(name, {}) | change.providers.get(name, {})
            for name in [*change.providers, *self.providers]
        }
        return replace(self, **updates)

    def beyond(self, base: "Settings") -> "Settings":
        """Return the change that makes these settings from `base`, on the same providers."""
        differing = {
            name: getattr(self, name)
            for name in ("threads", "optimization", "has_arena", "has_memory_pattern")
            if getattr(self, name) != getattr(base, name)
        }
        new_options = {
            name: options
            for name, options in self.providers.items()
            if options != base.providers.get(name, {})
        }
        config = dict(sorted(self.config.items() - base.config.items()))
        return Settings(new_options, config=config, **differing)

    def described(self) -> dict[str, str]:
        """Return the session options, by ORT's names for them, as a recording stores them."""
        options = {
            "intra_op_num_threads": self.threads or None,
            "graph_optimization_level": OPTIMISATION_LEVELS[self.optimization or "all"],
            "enable_cpu_mem_arena": self.has_arena,
            "enable_mem_pattern": self.has_memory_pattern,
            "execution_mode": "ORT_PARALLEL" if self.is_sequential is False else None,
            "io_binding": self.binding,
        }
        options |= {f"free_dimension.{name}": size for name, size in self.fixed_dims.items()}
        return {name: str(value) for name, value in options.items() if value is not None}


def provider_table(choices: Iterable[ProviderChoice] | str | None) -> ProviderTable:
    """Read ORT's own form of a provider list, in which short names are also allowed."""
    if isinstance(choices, str):
        choices = [choices]
    table = {}
    for choice in choices or ():
        name, options = (choice, {}) if isinstance(choice, str) else choice
        if not providers.could_be_one(name):
            raise OrtviewError(
                f"{name!r} is not a provider. Use cpu, cuda, tensorrt, openvino, dml, coreml, "
                f"webgpu or the like, or a full name that ends in {providers.SUFFIX}."
            )
        table[providers.full(name)] = {key: str(value) for key, value in options.items()}
    return table


def provider_chain(provider: str, options: Mapping[str, str] | None = None) -> ProviderTable:
    """Give a provider, and the one that its makers put behind it for the nodes that it declines."""
    table = {providers.full(provider): dict(options or {})}
    if second := providers.about(provider).second:
        table[providers.full(second)] = {}
    return table
