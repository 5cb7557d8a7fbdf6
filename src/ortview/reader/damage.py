"""Turn what the decoder met in one file into warnings that say what was lost."""

import re
from collections import Counter
from dataclasses import dataclass, field

from ortview.core import units
from ortview.core.trace import Notice
from ortview.reader.batch import Batch
from ortview.reader.repair import Damage, note_other_text

ORT_EVENT_LIMIT = 1_000_000

_REPAIRED = {
    Damage.UNESCAPED: (
        "{events} had names that ONNX Runtime did not escape, which were read unchanged"
    ),
    Damage.ENCODING: "{events} had bytes that are not UTF-8, which are shown as �",
    Damage.GROUPED_DIGITS: (
        "{events} had digits grouped by a locale, and the separators were ignored"
    ),
    Damage.STRAY_COMMA: "{events} had a stray comma, which was dropped",
    Damage.FRACTION: "{amount} times had fractions of a microsecond, which were rounded",
}
_LOST = {
    Damage.UNREADABLE: (
        "bad-events",
        "Skipped {events} that could not be read. A lost node's time counts as time between "
        "nodes, and the "
        "nodes of a lost run as an incomplete run.",
    ),
    Damage.POOL: ("bad-events", "Some workers' statistics could not be read, and were skipped."),
    Damage.OTHER_EVENT: ("other-events", "Skipped {events} of a kind that ortview does not know."),
    Damage.OTHER_TEXT: ("other-text", "Ignored text around the events that is not part of them."),
}


@dataclass
class FileReport:
    prelude: bytes
    damage: Counter[Damage] = field(default_factory=Counter)
    events: int = 0
    host_events: int = 0
    dropped_events: int | None = None
    ending: bytes | None = None

    def add(self, batch: Batch) -> None:
        self.damage.update(batch.damage)
        self.events += batch.events
        self.host_events += batch.host_events
        self.ending = batch.ending
        if batch.dropped_events is not None:
            self.dropped_events = batch.dropped_events

    def warnings(self, compression_damage: str | None) -> list[Notice]:
        damage = self._with_edges()

        def worded(template: str, kind: Damage) -> str:
            return template.format(events=units.count(damage[kind], "event"), amount=damage[kind])

        notices = []
        if damage[Damage.CUT] or compression_damage:
            cause = f"The {compression_damage} data is damaged or" if compression_damage else ""
            message = (
                f"{cause or 'The file is'} cut off after "
                f"{units.count(self.events, 'whole event')}. Whatever followed is lost."
            )
            notices.append(Notice("cut-off", message))
        if self.dropped_events is not None or self.host_events == ORT_EVENT_LIMIT:
            known = self.dropped_events is not None and self.dropped_events >= 0
            lost = units.count(self.dropped_events or 0, "later event") if known else "the rest"
            message = (
                f"ONNX Runtime reached its event limit and dropped {lost}. Profile fewer runs."
            )
            notices.append(Notice("event-limit", message))
        if repairs := [worded(text, kind) for kind, text in _REPAIRED.items() if damage[kind]]:
            notices.append(Notice("repaired", f"Repaired: {'; '.join(repairs)}."))
        notices += [
            Notice(id_, worded(t, kind)) for kind, (id_, t) in _LOST.items() if damage[kind]
        ]
        return notices

    def _with_edges(self) -> Counter[Damage]:
        """The damage, with that before the first event and after the last."""
        damage = self.damage.copy()
        prelude = self.prelude.removeprefix(b"\xef\xbb\xbf").strip()
        is_wrapped = bool(re.search(rb'"traceEvents"\s*:\s*\[$', prelude))
        if not is_wrapped:
            note_other_text(prelude, damage)
        if self.ending is None:
            return damage
        if prelude.endswith(b"[") and b"]" not in self.ending:
            # ORT ends only its last event with a bare line break: then just the bracket is missing.
            if not re.fullmatch(rb"\s+", self.ending):
                damage[Damage.CUT] += 1
        elif not is_wrapped:
            note_other_text(self.ending, damage)
        return damage
