"""Say what is wrong with a damaged profile, or what a file is when it is not a profile."""

import re
from collections import Counter
from dataclasses import dataclass, field

from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.trace import Notice
from ortview.reader.decode import Batch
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
        "nodes, and the nodes of a lost run as an incomplete run.",
    ),
    Damage.SHORTENED: (
        "shortened",
        "Read only the names and times of {events} whose lines are cut short or damaged. Where an "
        "op is missing, it is guessed from the node's name.",
    ),
    Damage.POOL: ("bad-events", "Some workers' statistics could not be read, and were skipped."),
    Damage.OTHER_EVENT: ("other-events", "Skipped {events} of a kind that ortview does not know."),
    Damage.OTHER_TEXT: ("other-text", "Ignored text around the events that is not part of them."),
}
_BY_MAGIC = (
    (rb"PK\x03\x04", "a zip archive. Unpack it, and open the profile inside"),
    (rb"BZh\d|\xfd7zXZ|7z\xbc\xaf", "compressed with something other than gzip or zstd. Unpack it"),
    (rb"(?s).{257}ustar", "a tar archive. Unpack it, and open the profile inside"),
    (rb"PAR1", "a Parquet table"),
    (rb"SQLite format 3", "an SQLite database, perhaps from Nsight Systems"),
    (rb"\x89PNG|\xff\xd8\xff|%PDF", "a picture or a PDF"),
    (rb"\x93NUMPY", "a NumPy array"),
    (
        rb"(?s)\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a]|.{4}ORTM",
        "an ONNX model. To profile it, run `ortview record MODEL.onnx -o profile.json`",
    ),
    (rb"version https://git-lfs", "a Git LFS pointer. Fetch the file with `git lfs pull`"),
    (rb"(?i)\s*<(!doctype|html|\?xml)", "a web page. If you downloaded it, fetch the raw file"),
)
_BY_CONTENT = (
    (
        rb'"deviceProperties"|"cat": ?"(cpu_op|python_function)"|"aten::',
        "a PyTorch profiler (Kineto) trace. Open it in Perfetto",
    ),
    (rb'"cat":"runs"', "ortview's export for Perfetto. Open the profile that it was made from"),
    (rb"(?i)Event Identifier", "QNN's CSV after another program saved it. Open the original"),
    (rb'"latencyMs"', "trtexec's --exportTimes. Open the file from its --exportProfile"),
    (rb'"nbformat"|"cell_type"', "a Jupyter notebook"),
    (rb'"schema": ?\d.*"(budget|verdict)"', "ortview's own JSON output. Open the profile itself"),
    (
        rb'"traceEvents"|"ph" ?:',
        "a Chrome trace (Perfetto JSON) from another tool: it has no Session or Node events. "
        "Open it in Perfetto",
    ),
    (rb"\A\s*[\[{]", "JSON of some other kind: it has no Session or Node events"),
    (rb"\x00", "binary data"),
    (rb"\A[^\n]*[,;\t][^\n]*\n[^\n]*[,;\t]", "a CSV table"),
)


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
        """Return the damage, with that before the first event and after the last."""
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


def refusal(name: str, start: bytes) -> OrtviewError:
    """Return the error for a file with no ORT events, given its first bytes."""
    content = start.removeprefix(b"\xef\xbb\xbf").strip()
    if not content:
        return OrtviewError(
            f"{name} is empty. If ONNX Runtime wrote it, profiling never ended: call "
            "session.end_profiling(), or let the process exit normally. If another tool wrote it, "
            "that tool did not finish."
        )
    if re.fullmatch(rb"\[\s*\]", content):
        return OrtviewError(f"{name} holds no events. Run the model before profiling ends.")
    if re.fullmatch(rb'\[\s*(\{("c?a?t?"? ?(: ?("?[^\n]*))?)?)?', content) and b"}}" not in content:
        return OrtviewError(
            f"{name} is cut off before the end of its first event. Record it again."
        )
    kinds = [kind for magic, kind in _BY_MAGIC if re.match(magic, start)]
    kinds += [kind for sign, kind in _BY_CONTENT if re.search(sign, content, re.DOTALL)]
    kind = kinds[0] if kinds else "plain text with no profile events in it"
    return OrtviewError(f"{name} is not an ONNX Runtime profile. It looks like {kind}.")
