"""How to turn profiling on by hand, where ortview cannot do it."""

from collections.abc import Sequence
from pathlib import Path

_BY_PROGRAM = {
    "node": [
        "const options = { enableProfiling: true, profileFilePrefix: 'profiles/model' };",
        "const session = await ort.InferenceSession.create(path, options);",
        "session.endProfiling();  // before the program exits",
    ],
    "dotnet": [
        'options.ProfileOutputPathPrefix = "profiles/model";',
        "options.EnableProfiling = true;",
        "session.EndProfiling();  // before the program exits",
    ],
    "sherpa": [
        "# Put this line in a file, and give cpu:FILE as the provider.",
        "ProfilingFilePrefix=profiles/model",
    ],
}
_CPP = ['options.EnableProfiling(ORT_TSTR("profiles/model"));  // C++']


def instructions(command: Sequence[str]) -> str:
    name = Path(command[0]).name.lower()
    known = [lines for start, lines in _BY_PROGRAM.items() if name.startswith(start)]
    if name.startswith("python"):
        known = [_BY_PROGRAM["sherpa"]]
    lines = "\n".join(f"    {line}" for line in (known or [_CPP])[0])
    return (
        "To profile a native session yourself, create the folder `profiles`, and turn profiling "
        f"on:\n{lines}\nThen run the program, and open the result with: ortview --app profiles"
    )
