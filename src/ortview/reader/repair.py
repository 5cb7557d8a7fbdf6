"""The tolerant path: decode a chunk event by event, and mend what ORT is known to break."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from enum import StrEnum
from itertools import pairwise

from ortview.reader.schema import DECODE_ERRORS, Event, decode_event
from ortview.reader.split import Chunk, event_starts


class Damage(StrEnum):
    ENCODING = "encoding"
    UNESCAPED = "unescaped"
    GROUPED_DIGITS = "grouped digits"
    STRAY_COMMA = "stray comma"
    FRACTION = "fraction"
    SHORTENED = "shortened"
    UNREADABLE = "unreadable"
    OTHER_TEXT = "other text"
    OTHER_EVENT = "other event"
    POOL = "pool"
    CUT = "cut"


_PUNCTUATION = b" \t\r\n,[]"
_ENDING_BYTES = 8
_STRING = rb'"(?:[^"\\]|\\.)*"'
# The name may itself contain `","args" : {`, so the match is greedy.
_NAME = re.compile(rb'("name" :")(.*)(","args" : \{)', re.DOTALL)
_PARENT_NAME = re.compile(
    rb'("parent_name" : )"?(.*?_(?:kernel_time|fence_before|fence_after))"?(?=,"|\})', re.DOTALL
)
# A number after a key, in any locale's groups. Shape lists are never grouped.
_GROUP_MARK = rb"(?:[,.' ]|\xa0|\xc2\xa0|\xe2\x80[\xaf\x99])"
_GROUPED = re.compile(
    rb'(" ?: ?-?)(\d{1,3}(?:%s\d{2,3})*%s\d{3})(?=[,}])' % (_GROUP_MARK, _GROUP_MARK)
)
_STRAY_COMMA = re.compile(rb"(%s)|,\s*(?=[\]},])|(?<=\[)\s*," % _STRING, re.DOTALL)
_LEADING_FIELD = re.compile(rb'"(cat|tid|dur|ts|name)"\s*:\s*("[^"\\\n]*"|\d+(?=\s*[,}]))')
_KEPT_ARGUMENT = re.compile(rb'"(op_name|provider|node_index)"\s*:\s*("[^"\\\n]*")')
# A European locale writes 1097 as 1.097, which is valid JSON. No real tid has a fraction.
DOTTED_TID = re.compile(rb'"tid" :\d{1,3}(?:\.\d{3})+,')


def _quoted(raw: bytes) -> bytes:
    # Windows turned the line feed in the name into CRLF along with the file's own.
    text = raw.replace(b"\r\n", b"\n").decode(errors="replace")
    return json.dumps(text, ensure_ascii=False).encode()


def _escape_names(piece: bytes) -> bytes:
    def escape(raw: bytes) -> bytes:
        try:
            json.loads(b'"%s"' % raw)
        except ValueError:
            return _quoted(raw)
        return b'"%s"' % raw

    piece = _NAME.sub(lambda m: m[1][:-1] + escape(m[2]) + m[3][1:], piece, count=1)
    return _PARENT_NAME.sub(lambda m: m[1] + escape(m[2]), piece, count=1)


def _ungroup_digits(piece: bytes) -> bytes:
    return _GROUPED.sub(lambda m: m[1] + re.sub(rb"\D", b"", m[2]), piece)


def _drop_stray_commas(piece: bytes) -> bytes:
    return _STRAY_COMMA.sub(lambda m: m[1] or b"", piece)


def _replace_bad_bytes(piece: bytes) -> bytes:
    return piece.decode(errors="replace").encode()


_REPAIRS: tuple[tuple[Damage, Callable[[bytes], bytes]], ...] = (
    (Damage.GROUPED_DIGITS, _ungroup_digits),
    (Damage.ENCODING, _replace_bad_bytes),
    (Damage.UNESCAPED, _escape_names),
    (Damage.STRAY_COMMA, _drop_stray_commas),
)
# The patterns above can take quadratic time, and ORT's damaged events are never this long.
_LONGEST_REPAIRED_BYTES = 1 << 17


def _attempts(piece: bytes) -> Iterator[tuple[bytes, tuple[Damage, ...]]]:
    if not DOTTED_TID.search(piece):
        yield piece, ()
    mended: tuple[Damage, ...] = ()
    for damage, repair in _REPAIRS if len(piece) <= _LONGEST_REPAIRED_BYTES else ():
        repaired = repair(piece)
        if repaired != piece:
            piece, mended = repaired, (*mended, damage)
            yield piece, mended


def _leading_object(piece: bytes) -> tuple[Event | dict[str, object], bytes] | None:
    """Give the object at the start of a piece, as an event if it is one, and the text after it."""
    end = piece.rfind(b"}") + 1
    try:
        return decode_event(piece[:end]), piece[end:]
    except DECODE_ERRORS:
        pass
    try:
        text = piece.decode()
        value, end = json.JSONDecoder().raw_decode(text)
    except DECODE_ERRORS:
        return None
    try:
        return decode_event(text[:end]), text[end:].encode()
    except DECODE_ERRORS:
        return value, text[end:].encode()


def _what_is_left(piece: bytes) -> Event | None:
    """Read the times and names of an event whose line was cut short, or whose args were elided."""
    head, _, args = piece[:_LONGEST_REPAIRED_BYTES].partition(b'"args"')
    fields, kept = (
        b",".join(b'"%s":%s' % pair for pair in pattern.findall(text))
        for pattern, text in ((_LEADING_FIELD, head), (_KEPT_ARGUMENT, args))
    )
    try:
        event = decode_event(b'{%s,"args":{%s}}' % (fields, kept))
    except DECODE_ERRORS:
        return None
    return event if event.cat in ("Session", "Node") else None


def _classify(value: dict[str, object], damage: Counter[Damage]) -> None:
    """Count an object that is no event of ORT's. Metadata carries no time, so it costs nothing."""
    if value.get("cat") in ("Session", "Node", "Kernel", "Api") and value.get("ph", "X") == "X":
        damage[Damage.UNREADABLE] += 1
    elif value.get("ph") != "M":
        damage[Damage.OTHER_EVENT] += 1


def note_other_text(text: bytes, damage: Counter[Damage]) -> None:
    if re.search(rb'"(?:ts|dur|args)"\s*:', text):
        damage[Damage.UNREADABLE] += 1
    elif text.strip(_PUNCTUATION):
        damage[Damage.OTHER_TEXT] += 1


def recover(chunk: Chunk, damage: Counter[Damage]) -> tuple[list[Event], bytes | None]:
    """Return the events of a chunk, and what follows the file's last one (None if that one is
    broken).
    """
    events: list[Event] = []
    ending: bytes | None = b""
    data = chunk.data
    for start, end in pairwise([0, *event_starts(data, 1), len(data)]):
        is_final = chunk.is_last and end == len(data)
        ending = None
        for piece, mended in _attempts(data[start:end]):
            if found := _leading_object(piece):
                value, ending = found
                damage.update(mended)
                if isinstance(value, Event):
                    events.append(value)
                else:
                    _classify(value, damage)
                break
        # Only a whole line counts as shortened. Otherwise the file itself was cut.
        is_whole_line = b"\n" in data[start:end].lstrip()[-_ENDING_BYTES:]
        if ending is None and is_whole_line and (event := _what_is_left(data[start:end])):
            events.append(event)
            damage[Damage.SHORTENED] += 1
            ending = b"]"
        elif ending is None:
            is_closed = data[start:end].rstrip().endswith(b"\n]")
            damage[Damage.CUT if is_final and not is_closed else Damage.UNREADABLE] += 1
        elif not is_final:
            note_other_text(ending, damage)
    return events, ending
