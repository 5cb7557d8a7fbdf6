"""`%%ortview`: `watch` for a notebook's cell."""

from typing import Any


def register(shell: Any) -> None:
    def ortview(line: str, cell: str) -> Any:
        """Profile every ONNX Runtime session of this cell. `%%ortview app` keeps it as `app`."""
        from ortview.api.watching import watch

        code = compile(shell.transform_cell(cell), "cell", "exec")
        with watch() as application:
            if line.strip():
                shell.user_ns[line.strip()] = application
            exec(code, shell.user_global_ns, shell.user_ns)
        return application

    shell.register_magic_function(ortview, "cell")
