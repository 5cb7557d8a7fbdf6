"""What `doctor` found out about this machine."""

from ortview.capture.machine.doctor import Health, ProviderHealth
from ortview.ort import providers
from ortview.views.blocks import (
    Block,
    Heading,
    Phrases,
    Span,
    Text,
    advice,
    figure,
    muted,
    warning,
)


def _state(health: ProviderHealth) -> Span:
    found = "is a plugin" if health.plugin else "is listed"
    if health.runs:
        return Span(f"{found}, loads and runs", "good")
    tone = "warning" if health.advice else "muted"
    if not health.listed:
        return Span("is not listed", tone)
    if health.loads:
        return Span(f"{found} and loads, but runs no node", tone)
    return Span(f"{found} but does not load", tone)


def health(found: Health) -> list[Block]:
    packages = ", ".join(f"{name} {version}" for name, version in found.packages.items())
    blocks: list[Block] = [
        Phrases(
            [
                figure("ONNX Runtime", found.ort_version or "does not import"),
                figure("from", packages or "no package that pip knows"),
            ]
        ),
        *map(warning, found.problems),
    ]
    if found.providers:
        blocks.append(Heading("Providers", "each tried on a tiny model, in its own process"))
    width = max((len(providers.short(one.provider)) for one in found.providers), default=0) + 2
    for one in found.providers:
        blocks.append(
            Text([Span(providers.short(one.provider).ljust(width), "strong"), _state(one)])
        )
        if one.problem:
            blocks.append(muted(one.problem, width))
        if one.advice:
            blocks.append(advice(one.advice, width))
    return blocks
