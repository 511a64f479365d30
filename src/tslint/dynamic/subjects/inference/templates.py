"""The forms that one argument may take, the likeliest first."""

import inspect
import re
from collections.abc import Iterator

from torch import nn

from tslint.dynamic.subjects.inference import words as said
from tslint.dynamic.subjects.inference.guess import Kind, Shape, Slot
from tslint.dynamic.subjects.inference.hints import Hints, Layer

_VOCABULARY = 10


def templates(name: str, annotated: object, position: int, hints: Hints) -> list[Slot]:
    annotation = "" if annotated is inspect.Parameter.empty else _text(annotated)
    names = said.words(name)
    if position and hints.recurrent and names & said.STATES:
        return list(_states(name, hints))
    if constants := _constants(name, annotation, position):
        return [Slot("constant", value=value) for value in constants]
    kind: Kind = "unit" if names & (said.IMAGES | said.SCORES | said.BOXES) else "real"
    index = hints.vocabularies[0] if hints.vocabularies else _VOCABULARY
    reals = [Slot(kind, shape) for shape in _real_shapes(names, position, hints)]
    indices = [Slot("index", shape, index) for shape in (("B", "L"), ("B",))]
    is_index = re.search(r"Long|Int", annotation) or (
        hints.vocabularies and (names & said.INDICES or (position == 0 and hints.starts_with_table))
    )
    is_index = is_index and not names & said.IMAGES
    slots = [*_by_role(names, position, hints), *(indices if is_index else []), *reals, *indices]
    if position:
        slots += [Slot("lengths", ("B",)), Slot("binary", ("B", "L")), Slot("flag", ("B", "L"))]
    written = _written(name, annotation, slots[0], hints)
    lists = list(_lists(hints)) if names & said.LISTS or "[" in annotation else []
    is_list = re.match(r"(list|tuple|sequence)\b", annotation, re.IGNORECASE)
    ordered = [*lists, *slots] if is_list else [*written, *slots[:3], *lists, *slots[3:]]
    return list(dict.fromkeys(ordered))


def _text(annotation: object) -> str:
    text = annotation.__name__ if type(annotation) is type else str(annotation)
    if dims := getattr(annotation, "dim_str", None):  # jaxtyping
        return f"{text} Tensor, '{dims}'"
    return re.sub(r"typing\.|Optional\[", "", text)


def _constants(name: str, annotation: str, position: int) -> tuple[object, ...]:
    """The plain values to try. One given as a tensor would make faults of its own."""
    if "Tensor" in annotation or not position:
        return ()
    plain = re.match(r"\w*", annotation if annotation != "Any" else "")
    names = said.words(name)
    kind = plain[0] if plain else ""
    if re.match(r"(tuple|list|sequence)\[int|(torch\.)?Size", annotation, re.IGNORECASE):
        return ((4, 4), (8, 8), (32, 32), (2, 8, 8))
    if not kind and names & (said.MASKS | said.LENGTHS | said.INDICES | said.IMAGES):
        return ()
    if kind == "bool" or (not kind and names & said.SWITCHES):
        return (False, True)
    if kind == "float" or (not kind and names & said.FACTORS):
        return (0.5, 1.0, 2.0)
    if kind == "int" or (not kind and said.words(name.split("_")[0]) & said.NUMBERS):
        return (4, 2, 8, 1, 0)
    return ()


def _written(name: str, annotation: str, likeliest: Slot, hints: Hints) -> list[Slot]:
    widths = hints.widths[:2] or [3]
    shapes = [each for width in widths for each in hints.written_shapes(name, annotation, width)]
    if likeliest.kind == "index":
        shapes = [tuple("L" if axis in widths else axis for axis in shape) for shape in shapes]
    return [Slot(likeliest.kind, shape, likeliest.value) for shape in shapes]


def _by_role(names: frozenset[str], position: int, hints: Hints) -> Iterator[Slot]:
    if position and names & said.LENGTHS:
        yield Slot("lengths", ("B",))
    elif position and names & said.GRAPHS:
        is_listed = "edge" in names
        yield Slot("index", (2, "L"), 4) if is_listed else Slot("binary", ("B", "L", "L"))
        yield Slot("real", ("L", 4)) if is_listed else Slot("binary", ("L", "L"))
    elif names & said.COUNTS:
        yield Slot("index", ("B", "L"), 4)
    elif position and names & said.MASKS:
        yield from _masks(names, hints)
    elif position and names & said.SIZES:
        yield from (Slot("constant", value=(8, 8)), Slot("sizes", (2,)), Slot("sizes", ("B", 2)))
    elif position and names & said.TIMES:
        yield from (
            Slot("unit", ("B",)),
            Slot("index", ("B",), _VOCABULARY),
            Slot("unit", ("B", 1)),
        )
    elif position and names & said.SCORES:
        yield from (Slot("unit", ("B", "L")), Slot("unit", ("L",)))
    elif names & said.BOXES:
        yield from (Slot("unit", ("B", "L", 4)), Slot("unit", ("L", 4)), Slot("unit", ("L", 5)))
    elif names & said.POINTS and not hints.starts_with_table:
        if not position and hints.layers and hints.layers[0].spatial == 1:
            yield Slot("unit", ("B", hints.layers[0].width, "L"))
        widths = (3, 2) if "xyz" in names or not position else (2, 3)
        yield from (Slot("unit", ("B", "L", width)) for width in widths)


def _states(name: str, hints: Hints) -> Iterator[Slot]:
    for layer in hints.recurrent[:3]:
        shape: Shape = ("B", layer.hidden_size)
        if isinstance(layer, nn.RNNBase):
            shape = (layer.num_layers * (1 + layer.bidirectional), *shape)
        forms = [Slot("real", shape), Slot("real", shape, levels=(layer.hidden_size,) * 2)]
        is_pair = isinstance(layer, nn.LSTM | nn.LSTMCell) and len(name) > 2
        yield from reversed(forms) if is_pair else forms
        yield from (Slot("real", ("B", "L", layer.hidden_size)), Slot("real", shape[-2:]))


def _masks(names: frozenset[str], hints: Hints) -> Iterator[Slot]:
    shapes: list[Shape] = [("B", "L"), ("B", 1, "S", "S"), ("L", "L"), ("B", 1, "L", "L")]
    shapes += [("B", "L", "L"), ("B", "S", "S"), ("B", 1, "L"), ("B", "L", 1)]
    if hints.layers and hints.layers[0].spatial == 2:
        shapes.insert(0, ("B", 1, "S", "S"))
    kinds: tuple[Kind, ...] = ("flag", "binary")
    if "attention" in names:
        yield Slot("ones", ("B", "L"))
    yield from (Slot(kind, shape) for shape in shapes for kind in kinds)


def _real_shapes(names: frozenset[str], position: int, hints: Hints) -> Iterator[Shape]:
    layers = list(dict.fromkeys(hints.layers))[:3]
    convolutions = [layer for layer in hints.layers if layer.spatial]
    channels = convolutions[0].width if convolutions else 3
    width = hints.widths[0] if hints.widths else 8
    is_sequence = hints.is_sequential or bool(names & said.SEQUENCES)
    if names & said.CLIPS:
        yield from (("B", channels, "L", "S", "S"), ("B", "L", channels, "S", "S"))
    if names & said.IMAGES and not (convolutions and convolutions[0].spatial != 2):
        yield ("B", channels, "S", "S")
    if names & said.WAVES and not (layers and layers[0].spatial == 1):
        yield ("B", "L")
    for layer in layers:
        yield from _taken_by(layer, is_sequence)
    if names & said.WAVES:
        yield from (("B", "L"), ("B", 1, "L"))
    if is_sequence:
        yield ("B", "L", width)
    yield from (("B", width if hints.widths else 3, "S", "S"), ("B", "L", width), ("B", width))
    yield from (("B", 3, "S", "S"), ("B", width, "L"), ("B", "L"), ("B", "S", "S", width))
    yield from (("B", "L", channels, "S", "S"), ("B", channels, "L", "S", "S"), ("B", 1, "S", "S"))
    yield from (("L", width), ("B", "L", "L", width))
    if position:
        yield from (("B",), ("B", 1), (1, "B", width), ("B", 2, "L", width))
        yield from ((2, "B", width, "L"), (2, "B", 2, "L", width))


def _taken_by(layer: Layer, is_sequence: bool) -> list[Shape]:
    flat: list[Shape] = [("B", layer.width), ("B", "L", layer.width)]
    by_axes: dict[int | None, list[Shape]] = {
        None: flat[::-1] if is_sequence else flat,
        0: [("B", layer.width), ("B", layer.width, "L")],
        1: [("B", layer.width, "L"), ("B", "L", layer.width)],
        2: [("B", layer.width, "S", "S")],
        3: [("B", layer.width, "S", "S", "S")],
    }
    return by_axes[layer.spatial]


def _lists(hints: Hints) -> Iterator[Slot]:
    width = hints.widths[0] if hints.widths else 3
    for levels in filter(None, (hints.level_widths, (width,) * 2, (width,) * 3)):
        yield Slot("real", ("B", width, "S", "S"), levels=levels, halving=True)
        yield Slot("real", ("B", width, "S", "S"), levels=levels)
        yield Slot("real", ("B", "L", width), levels=levels)
