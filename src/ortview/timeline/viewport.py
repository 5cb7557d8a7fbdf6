"""A stretch of time, the viewport that moves one about, and the ticks of an axis over one."""

from typing import NamedTuple

import numpy as np

ZOOM_STEP = 1.6
PAN_STEP = 0.15
CLOSE_UP = 3  # a call's length, times this, shows it with its neighbours


class Window(NamedTuple):
    start_us: float
    end_us: float

    @property
    def span_us(self) -> float:
        return self.end_us - self.start_us

    @property
    def middle_us(self) -> float:
        return (self.start_us + self.end_us) / 2

    def shifted(self, by_us: float) -> "Window":
        return Window(self.start_us + by_us, self.end_us + by_us)

    def around(self, factor: float) -> "Window":
        """This window in the middle of a longer one."""
        half_us = max(self.span_us, 1) * factor / 2
        return Window(self.middle_us - half_us, self.middle_us + half_us)

    def touches(self, other: "Window") -> bool:
        return self.start_us <= other.end_us and other.start_us <= self.end_us


class Viewport:
    """The window on screen. It stays within its bounds, and spans at least a microsecond."""

    def __init__(self, bounds: Window) -> None:
        self.bounds = self.window = bounds

    def show(self, window: Window) -> None:
        span_us = min(window.span_us, self.bounds.span_us)
        start_us = min(max(window.start_us, self.bounds.start_us), self.bounds.end_us - span_us)
        self.window = Window(start_us, start_us + span_us)

    def centre_on(self, middle_us: float, span_us: float) -> None:
        self.show(Window(middle_us - span_us / 2, middle_us + span_us / 2))

    def pan(self, share: float) -> None:
        self.show(self.window.shifted(share * self.window.span_us))

    def zoom(self, factor: float, about_us: float) -> None:
        """Show `factor` times as long. `about_us` stays where it is."""
        factor = max(factor, 1 / self.window.span_us)
        start_us = about_us - (about_us - self.window.start_us) * factor
        self.show(Window(start_us, start_us + self.window.span_us * factor))

    def time_at(self, share: float) -> float:
        return self.window.start_us + share * self.window.span_us


def ticks(window: Window, origin_us: float, most: int) -> list[float]:
    """Round offsets from `origin_us` that lie in a window, at least a microsecond apart."""
    rough_us = max(window.span_us / max(most, 1), 1)
    power = 10 ** np.floor(np.log10(rough_us))
    step_us = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough_us)
    first = np.ceil((window.start_us - origin_us) / step_us)
    offsets = (first + np.arange(most + 2)) * step_us + 0.0
    return [float(offset) for offset in offsets if offset + origin_us <= window.end_us]
