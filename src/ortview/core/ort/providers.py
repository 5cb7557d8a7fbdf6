"""One record for each execution provider. Plugins choose their own names, so the set is open."""

from collections.abc import Mapping
from dataclasses import dataclass, field

SUFFIX = "ExecutionProvider"
CPU = "CPUExecutionProvider"
UNKNOWN = "unknown"

# From Okabe and Ito's set for colour-blind readers. Providers that can meet in a session differ.
_BLUE, _GREEN, _ORANGE, _PINK = "#56a8e0", "#12a87e", "#e69f00", "#cc79a7"


@dataclass(frozen=True)
class Provider:
    name: str  # as ORT spells it, without the suffix
    title: str = ""  # as its makers spell it, if that differs
    aliases: tuple[str, ...] = ()
    colour: str | None = None
    is_asynchronous: bool = False  # a node's host time is only the time to launch its work
    compiles: bool = False  # it fuses what it takes into partitions, and has no kernel for each op
    partition_op: str | None = None  # a pattern for the `op_name` of such a partition
    runs_locally: bool = True
    keeps_one_shape: bool = False  # it compiles again whenever an input's shape changes
    has_fp16: bool = False
    uses_tf32: bool = False  # by default, so its fp32 results differ from the CPU's
    runs_int8: bool = False  # it gains from the int8 models that `tune` makes
    device: str = "cpu"  # where its tensors live, as I/O binding names it

    build: str | None = None  # the package of an ORT that has it built in
    plugin: str | None = None  # the package that adds it to an ordinary ORT
    needs: str | None = None  # advice for when it is installed and does not load
    preloads_libraries: bool = False  # onnxruntime.preload_dlls() finds what pip installed for it
    second: str | None = None  # the provider to register after it, for the nodes that it declines
    device_profiler: str = "the device vendor's profiler"
    first_run: str = "allocates memory and fills caches"  # what else it does
    int8_advice: str | None = None
    new_shape_advice: str | None = None

    layers_advice: str | None = None  # how to see inside its partitions
    layers_steps: tuple[str, ...] = ()  # commands that then make the files, from its compile cache
    # Provider options, spelt as Python's binding wants them. A plugin ignores `compile_cache`.
    fp16_options: Mapping[str, str] = field(default_factory=dict)  # that an fp16 model needs
    graph_capture: Mapping[str, str] = field(default_factory=dict)
    compile_cache: Mapping[str, str] = field(default_factory=dict)
    quick_new_shapes: Mapping[str, str] = field(default_factory=dict)
    layer_switch: Mapping[str, str] = field(default_factory=dict)  # the last names the file

    @property
    def full_name(self) -> str:
        return self.name + SUFFIX


_RECORDS = (
    Provider("CPU", colour=_BLUE, runs_int8=True),
    Provider(
        "CUDA",
        aliases=("cudaplugin",),  # the name in profiles from the plugin's first releases
        colour=_GREEN,
        is_asynchronous=True,
        has_fp16=True,
        device="cuda",
        build="onnxruntime-gpu",
        needs="Install an NVIDIA driver, and CUDA and cuDNN: `pip install "
        '"onnxruntime-gpu[cuda,cudnn]"`, then call onnxruntime.preload_dlls() before the session.',
        preloads_libraries=True,
        device_profiler="Nsight Systems or a build with `--enable_cuda_profiling`",
        first_run="loads kernels and lets cuDNN search for convolution algorithms",
        int8_advice="CUDA has no kernels for most int8 ops. Run the float or fp16 model on CUDA. "
        "For int8 on this GPU, run a QDQ model on TensorRT.",
        graph_capture={"enable_cuda_graph": "1"},
        uses_tf32=True,
        quick_new_shapes={"cudnn_conv_algo_search": "HEURISTIC"},
    ),
    Provider(
        "Tensorrt",
        "TensorRT",
        aliases=("trt",),
        colour=_ORANGE,
        compiles=True,
        partition_op="TRTKernel",
        uses_tf32=True,
        has_fp16=True,
        device="cuda",
        build="onnxruntime-gpu",
        needs="Install an NVIDIA driver, CUDA, cuDNN and TensorRT, on the library path.",
        preloads_libraries=True,
        second="CUDA",
        new_shape_advice="Give TensorRT the range of shapes with trt_profile_min_shapes, "
        "trt_profile_opt_shapes and trt_profile_max_shapes.",
        layers_advice="To see the layers, save the engine with this code, and then time it with "
        "trtexec on the same GPU. If the shapes vary, add trtexec's --shapes.",
        layers_steps=(
            "trtexec --loadEngine=engines/NAME.engine --separateProfileRun "
            "--exportProfile=times.json --exportLayerInfo=info.json",
            "ortview PROFILE.json --layers times.json info.json",
        ),
        graph_capture={"trt_cuda_graph_enable": "True"},
        compile_cache={"trt_engine_cache_enable": "True", "trt_engine_cache_path": "engines"},
    ),
    Provider(
        "NvTensorRTRTX",
        "TensorRT-RTX",
        aliases=("tensorrt-rtx",),
        colour=_ORANGE,
        compiles=True,
        has_fp16=True,
        device="cuda",
        plugin="onnxruntime-ep-nv-tensorrt-rtx",
        layers_advice="To see the layers, run with this code. Then open the profile with "
        "`--layers rtx_layers.json`.",
        layer_switch={"nv_enable_profiling": "1", "nv_profiling_output_file": "rtx_layers.json"},
    ),
    Provider(
        "MIGraphX",
        colour=_ORANGE,
        is_asynchronous=True,
        compiles=True,
        partition_op="MGXKernel",
        keeps_one_shape=True,
        has_fp16=True,
    ),
    Provider("ROCM", "ROCm", colour=_GREEN, is_asynchronous=True, has_fp16=True),
    Provider(
        "OpenVINO",
        colour=_PINK,
        compiles=True,
        partition_op="OpenVINO-EP-subgraph",
        runs_int8=True,
        build="onnxruntime-openvino",
        plugin="onnxruntime-ep-openvino",
        needs="OpenVINO's plugin serves Intel's processors only; a GPU or NPU needs its driver.",
        layers_advice="To see the layers, record with OpenVINO's plugin, which reports them: "
        "`pip install onnxruntime onnxruntime-ep-openvino`.",
        compile_cache={"cache_dir": "openvino_cache"},
    ),
    Provider(
        "WebGpu",
        "WebGPU",
        colour=_GREEN,
        is_asynchronous=True,
        has_fp16=True,
        device="webgpu",
        build="onnxruntime-webgpu",
        plugin="onnxruntime-ep-webgpu",
        needs="Install a Vulkan, Direct3D 12 or Metal driver for the GPU. To allow a software "
        "driver, set ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER=1.",
        first_run="compiles the shaders",
        graph_capture={"enableGraphCapture": "1"},
    ),
    Provider(
        "Dml",
        "DirectML",
        aliases=("directml",),
        colour=_PINK,
        is_asynchronous=True,
        partition_op="DmlFusedNode",
        has_fp16=True,
        device="dml",
        build="onnxruntime-directml",
        first_run="compiles the shaders",
    ),
    Provider(
        "CoreML",
        colour=_GREEN,
        compiles=True,
        has_fp16=True,
        build="onnxruntime, on macOS",
        compile_cache={"ModelCacheDirectory": "coreml_cache"},
        fp16_options={"ModelFormat": "MLProgram"},
    ),
    Provider(
        "QNN",
        colour=_PINK,
        compiles=True,
        partition_op="QNN_",
        plugin="onnxruntime-qnn",
        layers_advice="To see the layers, run with this code. Then open the profile with "
        "`--layers qnn_layers.csv`.",
        layer_switch={"profiling_level": "detailed", "profiling_file_path": "qnn_layers.csv"},
    ),
    Provider("VitisAI", compiles=True),
    Provider("Dnnl", "oneDNN", aliases=("onednn",), partition_op="MkldnnCustomOp|DnnlCustomOp"),
    Provider("Js", is_asynchronous=True),
    Provider("Azure", runs_locally=False),
    Provider("Nnapi", "NNAPI"),
    Provider("Rknpu", "RKNPU"),
    Provider("Xnnpack", "XNNPACK"),
    *map(Provider, ("VSINPU", "WebNN", "CANN", "ACL", "ArmNN", "SNPE")),
)
_BY_SPELLING = {
    spelling: record for record in _RECORDS for spelling in (record.name.lower(), *record.aliases)
}

PARTITION_OPS = tuple(record.partition_op for record in _RECORDS if record.partition_op)


def _spelling(provider: str) -> str:
    return provider.strip().lower().removesuffix(SUFFIX.lower())


def about(provider: str) -> Provider:
    """Return the record for a short name, a full name or an alias, in any case.

    A bare one if unknown.
    """
    return _BY_SPELLING.get(_spelling(provider)) or Provider(bare(provider))


def short(provider: str) -> str:
    """Return the name on screen: `DirectML` for `DmlExecutionProvider`."""
    return about(provider).title or bare(provider)


def bare(provider: str) -> str:
    """Remove a provider's suffix, as in `Dml` for `DmlExecutionProvider`."""
    return provider.removesuffix(SUFFIX) or provider


def key(provider: str) -> str:
    """Return one spelling for the short name, the full name and any case."""
    return _spelling(about(provider).name)


def is_known(provider: str) -> bool:
    return _spelling(provider) in _BY_SPELLING


def could_be_one(name: str) -> bool:
    """Say whether a name could be a provider's. An unknown plugin's goes by its full name."""
    return is_known(name) or SUFFIX.lower() in name.lower()


def full(provider: str) -> str:
    """Return the name that ORT expects, where the provider is a known one."""
    return about(provider).full_name if is_known(provider) else provider


def is_asynchronous(provider: str) -> bool:
    return about(provider).is_asynchronous


def is_accelerator(provider: str) -> bool:
    return provider not in (CPU, UNKNOWN) and about(provider).runs_locally


def install_advice(provider: str, is_installed: bool) -> str:
    """Say what to do about a provider that did not load."""
    record = about(provider)
    if is_installed:
        return record.needs or f"Install the driver and libraries of {short(provider)}."
    if record.plugin:
        return f"Add its plugin to the ONNX Runtime that you have: `pip install {record.plugin}`."
    build = record.build or f"a build with {short(provider)}"
    return f"Uninstall every onnxruntime package, then install {build}."
