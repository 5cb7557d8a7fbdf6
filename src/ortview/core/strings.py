"""Text from a profile, made safe and short enough to show. Tables and JSON keep the true text."""

import re

# C0 and C1 controls, line separators, bidirectional overrides and lone surrogates.
_INVISIBLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def _picture(found: re.Match[str]) -> str:
    code = ord(found[0])
    return chr(0x2400 + code) if code < 0x20 else f"\\u{code:04x}"


def visible(text: str) -> str:
    """Return the text with each control character replaced by a picture of it (ESC is ␛)."""
    return text if text.isprintable() else _INVISIBLE.sub(_picture, text)


def visible_lines(text: str) -> str:
    return "\n".join(visible(line) for line in text.split("\n"))


def tail(text: str, most: int) -> str:
    """Return the end of a name, which is the part that tells it from its neighbours."""
    return text if len(text) <= most else "…" + text[len(text) - most + 1 :]


def head(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
