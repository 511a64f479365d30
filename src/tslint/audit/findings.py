"""The findings of a saved archive, from the file alone."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tslint.audit.archive.container import UnreadableArchiveError
from tslint.audit.archive.contents import Contents, Dependency
from tslint.audit.archive.reader import read_archive
from tslint.audit.pins import pin_findings
from tslint.catalogue import deploy as rules
from tslint.core.finding import Finding, Span
from tslint.core.report import Report
from tslint.core.targets import TARGETS
from tslint.locate import blame, forget_sources, whole_file

# By operator namespace: the module that registers it, and the library that C++ links.
PROVIDERS = {
    "torchvision": ("torchvision", "libtorchvision"),
    "image": ("torchvision", "libtorchvision"),
    "torchaudio": ("torchaudio", "libtorchaudio"),
    "torchtext": ("torchtext", "libtorchtext"),
    "tensorrt": ("torch_tensorrt", "libtorchtrt_runtime"),
    "torch_scatter": ("torch_scatter", "libtorchscatter"),
    "torch_sparse": ("torch_sparse", "libtorchsparse"),
    "torch_cluster": ("torch_cluster", "libtorchcluster"),
}


def audit(path: Path, *, fixed_device: bool = False) -> Report:
    forget_sources()
    try:
        contents = read_archive(path)
    except UnreadableArchiveError as error:
        rule, message = rules.UNREADABLE_ARCHIVE, f"{path.name} {error}"
        targets = tuple(name for name in rule.targets if not TARGETS[name].own_kernels)
        return Report((Finding.of(rule, whole_file(path), message, targets, help=error.cure),))
    place = whole_file(path)
    pins = pin_findings(path, contents.pins)
    if fixed_device:
        # Unlike a script, a recorded graph has run where it was made, so it mixes no devices.
        pins = [
            pin if "script" in pin.targets else replace(pin, ruled_out="fixed-device")
            for pin in pins
        ]
    findings = [
        *pins,
        *(found for _, found in dependency_findings(path.name, place, contents.dependencies)),
        *load_failures(path, contents),
        *fusion_notes(path.name, place, contents),
    ]
    remark = (
        f"{path.name} asserts the device that it was exported on: to serve it on another, "
        "use `torch.export.passes.move_to_device_pass`"
    )
    return Report(
        tuple(findings), remarks=(remark,) * (contents.asserts_device and not fixed_device)
    )


def dependency_findings(
    shown: str, place: Span, dependencies: Sequence[Dependency]
) -> list[tuple[Dependency, Finding]]:
    """A finding for each operator, at its first use. A class joins its library's operator."""
    libraries = {item.namespace for item in dependencies if not item.is_class}
    findings: dict[tuple[str, str], tuple[Dependency, Finding]] = {}
    for item in sorted(dependencies, key=lambda item: not item.origin.frames):
        key = (item.namespace, item.name)
        if key in findings or (item.is_class and item.namespace in libraries):
            continue
        findings[key] = (
            item,
            Finding.of(
                rules.NON_CORE_OPERATOR,
                blame(item.origin.frames, place),
                f"{shown} needs {_described(item, dependencies)}, which core torch does not have",
                (item.origin.capture,),
                subject=f"{shown} {item.namespace}::{item.name}",
                help=_provider_help(item.namespace),
            ),
        )
    return list(findings.values())


def _described(item: Dependency, dependencies: Sequence[Dependency]) -> str:
    classes = {
        f"the class `{other.namespace}.{other.name}`"
        for other in dependencies
        if other.is_class and other.namespace == item.namespace
    }
    if item.is_class:
        text = f"the class `{item.namespace}.{item.name}`"
    else:
        text = " and ".join([f"the operator `{item.namespace}::{item.name}`", *sorted(classes)])
    return f"{text} for its TensorRT engine" if item.namespace == "tensorrt" else text


def _provider_help(namespace: str) -> str:
    if namespace in PROVIDERS:
        module, library = PROVIDERS[namespace]
        return f"before loading the model, `import {module}` in Python, or link {library} in C++"
    return (
        f"before loading the model, import the module that registers `{namespace}`, or pass its "
        "library to `torch.ops.load_library`; a C++ program must link that library"
    )


def load_failures(path: Path, contents: Contents) -> list[Finding]:
    """What keeps an archive from loading anywhere."""
    place, targets, findings = whole_file(path), (contents.capture,), []
    if contents.lost_constants:
        message = (
            f"{path.name} cannot be loaded: it was saved after `optimize_for_inference`, which "
            f"left {contents.lost_constants} of its constants without a value"
        )
        findings.append(Finding.of(rules.UNLOADABLE_CONSTANT, place, message, targets))
    for name in dict.fromkeys(contents.keyword_names):
        message = f"{path.name} cannot be loaded: `{name}`, a name in it, is a keyword"
        advice = "rename that submodule or attribute, and export again"
        findings.append(
            Finding.of(
                rules.RELOAD_FAILURE,
                place,
                message,
                targets,
                help=advice,
                subject=f"{path.name} {name}",
            )
        )
    return findings


def fusion_notes(shown: str, place: Span, contents: Contents) -> list[Finding]:
    if not contents.conv3d_relus:
        return []
    first, count = contents.conv3d_relus[0], len(contents.conv3d_relus)
    message = (
        f"{shown} has a float32 Conv3d followed by ReLU"
        f"{f' in {count} places' * (count > 1)}, which `optimize_for_inference` has broken on CUDA"
    )
    span = blame(first.frames, place)
    return [Finding.of(rules.CONV3D_RELU_FUSION, span, message, (first.capture,))]
