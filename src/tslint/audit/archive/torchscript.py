"""Reads an archive that `torch.jit.save` wrote."""

import re
from typing import Any, cast

from tslint.audit.archive.code import Code
from tslint.audit.archive.container import Container, UnreadableArchiveError
from tslint.audit.archive.contents import CORE_NAMESPACES, Contents, Dependency, NodeOrigin
from tslint.audit.archive.pickles import read_pickle
from tslint.audit.archive.values import ArchivedModule, as_constant, from_pickle
from tslint.audit.archive.walk import CallSite, Walk
from tslint.core.targets import Capture

_KEYWORDS = (
    "and as assert break class continue def del elif else for global if import in is not or pass "
    "raise return while with True False None NoneType Ellipsis"
)
_NAMED = re.compile(
    rb'"(?:[^"\\\n]|\\.)*"?'  # Strings are matched only to be skipped.
    rb"|(?<![\w.])(?P<kind>ops|__torch__\.torch\.classes)\.(?P<namespace>\w+)\.(?P<name>\w+)"
    rb"|(?<=\w)\.(?P<keyword>%s)\b" % _KEYWORDS.replace(" ", "|").encode()
)
_LOST_CONSTANT = b"ops.prim.ConstantMKLDNNTensor()"


def is_torchscript(container: Container) -> bool:
    return "data.pkl" in container and bool(container.names("code/", ".py"))


def read_needs(container: Container) -> Contents:
    """Only what the archive needs in order to load, which takes no walk."""
    return _needs(container, Code(container))


def read_contents(container: Container) -> Contents:
    code = Code(container)
    contents = _needs(container, code)
    module = from_pickle(_load(container, "data"))
    definition = code.find(module.class_name) if isinstance(module, ArchivedModule) else None
    if not isinstance(module, ArchivedModule) or definition is None:
        raise UnreadableArchiveError("is damaged: the code of its module is missing")
    constants = _load(container, "constants") if "constants.pkl" in container else ()
    if not isinstance(constants, tuple):
        raise UnreadableArchiveError("is damaged: its constants are malformed")
    walk = Walk(code, [as_constant(from_pickle(constant)) for constant in constants])
    walk.enter(module, definition)
    contents.pins += walk.flow.pinned_devices(lambda site: _origin(site, contents.capture))
    contents.conv3d_relus = [
        _origin(cast(CallSite, site), contents.capture) for site in walk.flow.conv3d_relus
    ]
    return contents


def _needs(container: Container, code: Code) -> Contents:
    contents = Contents("trace" if is_traced(container) else "script")
    for file in code.files.values():
        contents.lost_constants += file.text.count(_LOST_CONSTANT)
        for match in _NAMED.finditer(file.text):
            if match["keyword"]:
                contents.keyword_names.append(match["keyword"].decode())
            elif (
                match["kind"] and (namespace := match["namespace"].decode()) not in CORE_NAMESPACES
            ):
                is_class = match["kind"] != b"ops"
                origin = file.origin(match.end()) or NodeOrigin(contents.capture)
                name = match["name"].decode()
                contents.dependencies.append(Dependency(namespace, name, is_class, origin))
    return contents


def is_traced(container: Container) -> bool:
    # Freezing drops the traced inputs, and leaves one file of code.
    return "traced_inputs.pkl" in container or any(
        b"): trace" in container.read(name) for name in container.names("code/", ".debug_pkl")[:1]
    )


def _load(container: Container, name: str) -> Any:
    pickled = read_pickle(container.read(f"{name}.pkl"))
    for key in pickled.storages:
        if f"{name}/{key}" not in container:
            raise UnreadableArchiveError(f"is damaged: the tensor {f'{name}/{key}'!r} is missing")
    return pickled.value


def _origin(call: CallSite, default: Capture) -> NodeOrigin:
    """A call's origin. A traced one has its whole stack; a scripted one adds its callers'."""
    origins: list[NodeOrigin] = []
    step: CallSite | None = call
    while step and not (origins and origins[-1].capture == "trace"):
        if origin := step.file.origin(step.file.offset_after(step.node.func)):
            origins.append(origin)
        step = step.caller
    frames = tuple(frame for origin in origins for frame in origin.frames)
    return NodeOrigin(origins[0].capture if origins else default, frames)
