"""The viewer's modules as one script, with its styles. No tool is needed to build it."""

import gzip
import re
from functools import cache
from importlib.resources import files

from ortview.render.html import block_styles
from ortview.views import palette

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./(\w+)\.js";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:async )?(?:function|const|class) (\w+))", re.MULTILINE)


def _asset(folder: str, name: str) -> str:
    return (files("ortview.web") / folder / name).read_text(encoding="utf-8")


def _add_module(name: str, wrapped: dict[str, str]) -> None:
    """After those that it imports, and in a function, so that its own names stay its own."""
    source = _asset("scripts", f"{name}.js")
    for _, imported in _IMPORT.findall(source):
        if imported not in wrapped:
            _add_module(imported, wrapped)
    body = _IMPORT.sub(r"const \1 = module_\2;\n", _EXPORT.sub("", source))
    exports = ", ".join(_EXPORT.findall(source))
    wrapped[name] = f"const module_{name} = (() => {{\n{body}return {{ {exports} }};\n}})();\n"


@cache
def script(entry: str) -> str:
    """What the module `entry` exports is then in the constant `module_<entry>`."""
    wrapped: dict[str, str] = {}
    _add_module(entry, wrapped)
    return "".join(wrapped.values())


def theme_colours(is_dark: bool) -> str:
    """As CSS variables."""
    levels = {f"level-{number}": shades for number, shades in enumerate(palette.LEVELS)}
    colours = palette.SCREEN | palette.BY_TONE | levels
    declared = "".join(f"--{name}:{shades.on(is_dark)};" for name, shades in colours.items())
    return (
        f"{declared}--on-colour:{palette.ON_COLOUR};color-scheme:{'dark' if is_dark else 'light'};"
    )


@cache
def styles() -> str:
    themes = f".ov{{{theme_colours(False)}}}.ov.ov-dark{{{theme_colours(True)}}}"
    return themes + block_styles() + _asset("styles", "viewer.css")


def report_styles() -> str:
    light, dark = theme_colours(False), theme_colours(True)
    themes = f":root{{{light}}}@media screen and (prefers-color-scheme:dark){{:root{{{dark}}}}}"
    return themes + styles() + _asset("styles", "report.css")


@cache
def compressed_plotly() -> bytes:
    source = (files("plotly") / "package_data" / "plotly.min.js").read_bytes()
    return gzip.compress(source, 5, mtime=0)
