"""A vendor's file of layers, opened without a profile, as the events that ORT would have had."""

import msgspec

from ortview.importers.layer_file import LayerFile
from ortview.reader.layer_fit import by_content


def _event(category: str, name: str, start_us: int, dur_us: int, **args: str) -> bytes:
    event = {"cat": category, "name": name, "ts": start_us, "dur": dur_us, "args": args}
    return msgspec.json.encode(event)


def as_profile(file: LayerFile) -> bytes:
    """A run lasts until one of its partitions is executed again."""
    numbers = {id(one): n for n, own in enumerate(by_content(file).values()) for one in own}
    now_us = run_start_us = round(file.startup_us)
    events = [_event("Session", "session_initialization", 0, now_us)] if now_us else []
    seen: set[int] = set()

    def end_run() -> None:
        for name in ("SequentialExecutor::Execute", "model_run"):
            events.append(_event("Session", name, run_start_us, now_us - run_start_us))

    for execution in file.executions:
        number = numbers[id(execution)]
        if number in seen:
            end_run()
            now_us = run_start_us = now_us + 2
            seen.clear()
        seen.add(number)
        # ORT ends a partition's name with the provider's count and its own.
        name = f"{file.provider}_{execution.partition or f'partition_{number}_{number}'}"
        dur_us = max(round(execution.total_us), 1)
        about = {"op_name": name, "provider": file.provider, "node_index": str(number)}
        events.append(_event("Node", f"{name}_kernel_time", now_us, dur_us, **about))
        now_us += dur_us
    end_run()
    return b"[\n" + b",\n".join(events) + b"\n]\n"
