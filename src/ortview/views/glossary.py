"""What the terms on a screen mean, for wherever a reader can point at one."""

MEANINGS = {
    "gaps": "Time in ONNX Runtime's executor between nodes, the profiler's own work included",
    "outside": "Time in a run but outside the executor: inputs, outputs and waiting for a device",
    "stalls": "The excess of single calls that took far longer than usual. Rankings leave it out",
    "copies": "Nodes that move tensors between the host and a device",
    "control flow": "The own time of If, Loop and Scan, without their bodies",
    "waiting for the device, and copies": "The end of a run, where the host waits for the device",
    "median": "Half took less than this",
    "p95": "Nineteen in twenty took less than this",
    "unprofiled": "The median run with the profiler off, in another process",
    "start-up": "Loading the model and initialising the session",
    "prefill": "A decoder's run over a whole prompt",
    "decode": "A decoder's one-token steps",
    "handing out": "The calling thread gives work to the pool",
    "own share": "The calling thread does its part of the parallel loops",
    "waiting": "The calling thread has finished, and waits for the workers",
    "serial": "Outside parallel loops, profiler overhead included",
    "B/A": "B's median latency over A's",
}
