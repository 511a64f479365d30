"""The calls that save a TorchScript module, and the names of their files."""

from tslint.analysis.events import Call
from tslint.analysis.values import Foreign, Value, string

SAVES = ("torch.jit.save", ".save", ".save_to_buffer")
_BUILD_PATHS = ("os.path.join", "pathlib.Path")


def saved_module(call: Call) -> Value | None:
    return call.receiver or call.argument(0, "m", "module")


def saved_name(call: Call) -> str | None:
    return file_name(call.argument(0 if call.receiver else 1, "f", "file_path"))


def file_name(path: Value | None) -> str | None:
    """As much of the end of a path as the source spells out."""
    if isinstance(path, Foreign) and path.name in _BUILD_PATHS and path.args:
        return file_name(path.args[-1])
    return string(path)
