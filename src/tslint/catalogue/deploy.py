"""What breaks after a successful export."""

from tslint.core.rule import Rule
from tslint.core.targets import CAPTURES, Capture

_TORCHSCRIPT: tuple[Capture, ...] = ("trace", "script")
_ARCHIVED: tuple[Capture, ...] = ("trace", "script", "export")

UNREADABLE_ARCHIVE = Rule(
    "TSL900",
    "unreadable-archive",
    summary="A file that holds no exported model, is damaged, or is beyond the limits.",
    help="name a TorchScript archive, or a file from `torch.export.save` or `torch.onnx.export`",
    captures=CAPTURES,
    severity="error",
)

NON_CORE_OPERATOR = Rule(
    "TSL901",
    "non-core-operator",
    summary="An operator or class that a program with only torch does not have.",
    help="load the library that registers it before the model, or use core operators",
    captures=_ARCHIVED,
)

UNLOADABLE_CONSTANT = Rule(
    "TSL902",
    "unloadable-constant",
    summary="A constant that was saved without its value.",
    help="save the model as it was before `optimize_for_inference`",
    captures=_TORCHSCRIPT,
    severity="error",
)

SAVE_AFTER_OPTIMIZE = Rule(
    "TSL903",
    "save-after-optimize",
    summary="A module saved after `optimize_for_inference`.",
    help="save the model as it was before `optimize_for_inference`",
    captures=_TORCHSCRIPT,
)

RELOAD_FAILURE = Rule(
    "TSL904",
    "reload-failure",
    summary="A saved model that fails to load or run in a new process.",
    help="change what the error names; the evidence has torch's message",
    captures=_ARCHIVED,
    severity="error",
)

REJECTED_INPUT = Rule(
    "TSL905",
    "rejected-input",
    summary="A saved model that raises on an input that it is declared to take.",
    help="run `--dynamic` on the source to find what froze, or give that size as a number",
    captures=CAPTURES,
    severity="error",
    needs_other_size=True,
)

OPTIMIZE_FAILURE = Rule(
    "TSL906",
    "optimize-failure",
    summary="A model that `optimize_for_inference` crashes on, or leaves unable to run.",
    help="serve the model without `optimize_for_inference`",
    captures=_TORCHSCRIPT,
    severity="error",
)

OPTIMIZE_DRIFT = Rule(
    "TSL907",
    "optimize-drift",
    summary="Results that `optimize_for_inference` changes by more than rounding.",
    help="serve the model without `optimize_for_inference`",
    captures=_TORCHSCRIPT,
)

CONV3D_RELU_FUSION = Rule(
    "TSL908",
    "conv3d-relu-fusion",
    summary="A float32 Conv3d and ReLU, which `optimize_for_inference` has broken on CUDA.",
    help="if you optimise on CUDA, test it there; `.half()`, or not optimising, avoids the fault",
    captures=_TORCHSCRIPT,
    severity="note",
)

SLOW_FIRST_CALLS = Rule(
    "TSL909",
    "slow-first-calls",
    summary="A stall in the first calls of a loaded model.",
    help="call the model on a typical input before serving",
    captures=_TORCHSCRIPT,
    severity="note",
)

OPTIMIZE_ROUNDING = Rule(
    "TSL910",
    "optimize-rounding",
    summary="Results that `optimize_for_inference` moves, but only by rounding.",
    help="nothing to cure: compare the optimised model's results with a tolerance",
    captures=_TORCHSCRIPT,
    severity="note",
)

TENSORRT_UNLOADABLE_SAVE = Rule(
    "TSL911",
    "tensorrt-unloadable-save",
    summary="A module saved with Torch-TensorRT 1.3.0, whose multi-output engines do not load.",
    help="use Torch-TensorRT 1.4.0 or later",
    captures=_TORCHSCRIPT,
)

TENSORRT_NEGATIVE_PADDING = Rule(
    "TSL912",
    "tensorrt-negative-padding",
    summary="Negative padding in a model that Torch-TensorRT compiles.",
    help="crop with a slice, as in `x[..., 1:-1]`",
    captures=_TORCHSCRIPT,
)

TENSORRT_LOAD_WITHOUT_IMPORT = Rule(
    "TSL913",
    "tensorrt-load-without-import",
    summary="A Torch-TensorRT module loaded by a program that does not import `torch_tensorrt`.",
    help="add `import torch_tensorrt` before loading",
    captures=_TORCHSCRIPT,
)

DANGLING_FROM_BLOB = Rule(
    "TSL921",
    "dangling-from-blob",
    summary="A `torch::from_blob` tensor that outlives the local buffer it borrows.",
    help="add `.clone()`, or pass a deleter that owns the buffer; `.to(device)` may not copy",
    captures=CAPTURES,
    severity="error",
)

NARROWED_AXIS = Rule(
    "TSL922",
    "narrowed-axis",
    summary="A symbolic axis of an ONNX file that was exported for only some sizes.",
    help="run `--dynamic --target onnx` on the source to find what froze, and export again",
    captures=("onnx",),
    needs_other_size=True,
)

SIZE_CONSTANT = Rule(
    "TSL923",
    "size-constant",
    summary="A constant in an ONNX file that ties a symbolic axis to one size.",
    help="compute the size from `x.shape` in the source, or export that axis as fixed",
    captures=("onnx",),
    needs_other_size=True,
)

MISSING_EXTERNAL_DATA = Rule(
    "TSL924",
    "missing-external-data",
    summary="Weights of an ONNX file that are missing, cut short or outside its folder.",
    help="copy the data file with the model, under that name, or export again",
    captures=("onnx",),
    severity="error",
)

UNLOADABLE_ONNX = Rule(
    "TSL925",
    "unloadable-onnx",
    summary="An operator, a dtype or a graph that ONNX Runtime cannot load.",
    help="change what the error names, and export again",
    captures=("onnx",),
    severity="error",
)

SOURCE_IN_FILE = Rule(
    "TSL926",
    "source-in-file",
    summary="Absolute paths and source text left in a saved file.",
    help="publish a stripped copy, which `--dynamic --model ... --artifact FILE --save DIR` makes",
    capture_help={
        "onnx": "before you publish it, clear each node's `metadata_props` and `doc_string`"
    },
    captures=("trace", "script", "export", "onnx"),
    severity="note",
)
