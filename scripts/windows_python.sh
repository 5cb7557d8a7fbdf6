#!/usr/bin/env bash
# A Windows Python with this project and the Windows wheels of its dependencies, under Wine.
# Usage: windows_python.sh FOLDER. Afterwards, FOLDER/python starts it.
# Needs uv, micromamba, and the Debian packages wine, wine64 and gcc-mingw-w64-x86-64-win32.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "$1/prefix"
home=$(realpath "$1")
packages=$home/windows/Lib/site-packages

# Python 3.12 and later query WMI, which Wine 8 does not answer.
if [[ ! -f $home/windows/python.exe ]]; then
    micromamba create --yes --quiet --prefix "$home/windows" --platform win-64 \
        --channel conda-forge python=3.11 > /dev/null
fi
uv pip install --quiet --target "$packages" --python python3 --python-version 3.11 \
    --python-platform x86_64-pc-windows-msvc --only-binary :all: \
    --constraints "$project/constraints.txt" --requirements "$project/pyproject.toml" \
    --extra cpu pytest
on_drive_z() { echo "Z:${1//\//\\}"; }
on_drive_z "$project/src" > "$packages/ortview.pth"

{
    echo '#!/usr/bin/env bash'
    printf 'export %s=%q\n' \
        WINEPREFIX "$home/prefix" \
        WINEDEBUG -all \
        WINEPATH "$(on_drive_z "$home/windows");$(on_drive_z "$home/windows/Library/bin")" \
        WINEDLLOVERRIDES "mscoree,mshtml=;conhost.exe,explorer.exe,winedbg.exe=d;$(
            IFS=,
            runtime=(ucrtbase vcruntime140 vcruntime140_1 msvcp140 msvcp140_1)
            echo "${runtime[*]}=n,b"
        )"
    printf 'python=%q\n' "$home/windows/python.exe"
    cat << 'END'
# Start Wine's services apart, or they would keep the caller's pipes open.
if wineserver --persistent=120 &> /dev/null < /dev/null; then
    wine winecfg -v win10 &> /dev/null < /dev/null
fi
# Under Wine, Python's standard streams must be pipes and not files.
wine "$python" "$@" > >(cat) 2> >(cat >&2)
END
} > "$home/python"
chmod +x "$home/python"
"$home/python" --version > /dev/null < /dev/null

# polars needs ProcessPrng, which Wine 8 lacks.
source=$(mktemp --suffix .c)
cat > "$source" << 'END'
#include <windows.h>
#include <bcrypt.h>
__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *out, SIZE_T length) {
    return BCryptGenRandom(NULL, out, (ULONG)length, BCRYPT_USE_SYSTEM_PREFERRED_RNG) == 0;
}
END
x86_64-w64-mingw32-gcc -shared "$source" -lbcrypt \
    -o "$home/prefix/drive_c/windows/system32/bcryptprimitives.dll"
rm "$source"
