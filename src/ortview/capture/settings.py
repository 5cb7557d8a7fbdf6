"""How to create a session, as plain data that can go to a child process."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ortview.core.errors import OrtviewError
from ortview.ort import providers

OPTIMISATION_LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
ProviderChoice = str | tuple[str, Mapping[str, object]]


@dataclass(frozen=True)
class Settings:
    model: Path | bytes
    providers: dict[str, dict[str, str]] = field(default_factory=dict)  # in order, with options
    threads: int = 0  # 0 lets ORT choose
    optimization: str = "all"
    config: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.optimization not in OPTIMISATION_LEVELS:
            levels = ", ".join(OPTIMISATION_LEVELS)
            raise OrtviewError(f"{self.optimization!r} is not an optimisation level. Use {levels}.")
        if self.threads < 0:
            raise OrtviewError("The number of threads cannot be negative.")

    @property
    def options(self) -> dict[str, str]:
        threads = {"intra_op_num_threads": str(self.threads)} if self.threads else {}
        level = {"graph_optimization_level": OPTIMISATION_LEVELS[self.optimization]}
        return threads | level | self.config


def provider_table(choices: Iterable[ProviderChoice] | str | None) -> dict[str, dict[str, str]]:
    """From ORT's own form of a provider list, with short names allowed."""
    table = {}
    for choice in [choices] if isinstance(choices, str) else choices or ():
        name, options = (choice, {}) if isinstance(choice, str) else choice
        if not providers.could_be_one(name):
            raise OrtviewError(
                f"{name!r} is not a provider. Use cpu, cuda, tensorrt, openvino, dml, coreml, "
                f"webgpu or the like, or a full name that ends in {providers.SUFFIX}."
            )
        table[providers.full(name)] = {key: str(value) for key, value in options.items()}
    return table
