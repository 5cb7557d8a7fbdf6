"""What the terms on a screen mean, for wherever a reader can point at one."""

from ortview.analysis.parts import Part

INPUT_OUTPUT_ON_A_DEVICE = "waiting for results, and input/output"
COPIES_ON_A_DEVICE = "copies and waiting"
POOL_PARTS = {
    "distributing work": "The calling thread gives work to the workers",
    "running": "The calling thread does its own part of the parallel loops",
    "waiting for workers": "The calling thread has finished its part, and the workers have not",
    "serial": "Time outside parallel loops, including the profiler's own work",
}
MEANINGS = {
    Part.BETWEEN_NODES: "Time in ONNX Runtime between nodes, including the profiler's own work",
    Part.INPUT_OUTPUT: "Time in a run before the first node and after the last",
    Part.OUTLIERS: "The extra time of single calls that took far longer than usual",
    Part.COPIES: "Nodes that move tensors between the host and a device",
    Part.CONTROL_FLOW: "The time of If, Loop and Scan nodes, without the nodes inside them",
    INPUT_OUTPUT_ON_A_DEVICE: "The start and end of a run, where the host waits for the device",
    COPIES_ON_A_DEVICE: "Copy nodes, each of which first waits for the device to finish its work",
    "per run (median)": "Half of the runs took less than this",
    "median": "Half of the runs took less than this",
    "p95": "95% of the runs took less than this",
    "p99": "99% of the runs took less than this",
    "median without the profiler": "Measured in another process, with profiling off",
    "session start-up": "The time to load the model and initialise the session",
    "first token after": "The time of the prefill run, which reads the whole prompt",
    **POOL_PARTS,
}
