"""Break the source in one small way at a time, and see whether the quick tests notice.

python scripts/mutate.py SEED COUNT [PACKAGE...]
"""

import ast
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SWAPS = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Div,
    ast.Div: ast.Mult,
    ast.And: ast.Or,
    ast.Or: ast.And,
    ast.Lt: ast.GtE,
    ast.LtE: ast.Gt,
    ast.Gt: ast.LtE,
    ast.GtE: ast.Lt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
}


def mutate(node):
    """Change a node in place. False if it is of no kind that is changed."""
    if isinstance(node, ast.BinOp | ast.BoolOp) and type(node.op) in SWAPS:
        node.op = SWAPS[type(node.op)]()
    elif isinstance(node, ast.Compare) and type(node.ops[0]) in SWAPS:
        node.ops[0] = SWAPS[type(node.ops[0])]()
    elif isinstance(node, ast.Assign) and type(getattr(node.value, "value", None)) in (int, float):
        node.value.value *= 10
    else:
        return False
    return True


def survives(source, path, tree):
    original = path.read_text("utf-8")
    path.write_text(ast.unparse(tree), "utf-8")
    command = [sys.executable, "-m", "pytest", "--quick", "-x", "-q", "-n", "auto"]
    environment = os.environ | {"PYTHONPATH": str(source), "PYTHONDONTWRITEBYTECODE": "1"}
    try:
        return not subprocess.run(
            command, cwd=ROOT, env=environment, capture_output=True, timeout=300
        ).returncode
    except subprocess.TimeoutExpired:
        return False
    finally:
        path.write_text(original, "utf-8")


def main(seed, count, packages):
    with tempfile.TemporaryDirectory() as folder:
        source = Path(shutil.copytree(ROOT / "src", Path(folder, "src")))
        places = [
            (path, number)
            for package in packages
            for path in sorted((source / "ortview" / package).rglob("*.py"))
            for number, node in enumerate(ast.walk(ast.parse(path.read_text("utf-8"))))
            if mutate(node)
        ]
        for path, number in random.Random(seed).sample(places, count):
            tree = ast.parse(path.read_text("utf-8"))
            node = list(ast.walk(tree))[number]
            mutate(node)
            outcome = "SURVIVED" if survives(source, path, tree) else "caught"
            place = f"{path.parent.name}/{path.name}:{node.lineno}"
            print(f"{outcome:9}{place}  {ast.unparse(node)[:110]}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:] or ["findings", "comparison", "analysis"])
