"""What the names that people give to arguments and axes usually mean."""

import re
from collections.abc import Sequence

from tslint.dynamic.subjects.inference.guess import GuessedSize, Shape


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


IMAGES = _set("image img pixel photo picture rgb scan canvas fmap map im")
CLIPS = _set("clip video view volume voxel")
SEQUENCES = _set(
    "seq sequence token hidden state memory query key value q k v src tgt context ctx embedding "
    "embed step timestep frame sentence word attention attn temporal position positional "
    "transformer"
)
WAVES = _set("wave waveform wav audio signal sample speech")
INDICES = _set("id ids idx index indice token label target y class char word phoneme text category")
LENGTHS = _set("length len lens")
COUNTS = _set("duration count repeat")
MASKS = _set("mask known valid keep attended visible pad padding")
SCORES = _set("score prob probability confidence weight alpha")
POINTS = _set("point coord coordinate keypoint kpt click xy xyz landmark pos position grid")
BOXES = _set("box boxe bbox bboxe roi anchor proposal")
TIMES = _set("t time timestep sigma step")
STATES = _set("h c hx cx hidden state cell carry")
GRAPHS = _set("adj adjacency edge")
SIZES = _set("size shape hw")
LISTS = _set("feat feature level input xs map pyramid skip out output")
SWITCHES = _set(
    "is use return with do need training train flag enable causal inference deterministic"
)
FACTORS = _set("temperature tau ratio factor threshold thresh eps scale rate strength p")
NUMBERS = _set("num n top topk max min height width h w row col depth stride iter iteration")

_BATCH = _set("b n bs bsz batch nb")
_SIDE = _set("h w height width row col hh ww")
_FEATURE = _set("c ch chan channel d e f dim feature feat hidden embed emb band mel model")


def words(name: str) -> frozenset[str]:
    """The words of a name or text, with and without a plural's `s`."""
    found = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    return frozenset(found) | {word.removesuffix("s") for word in found}


def shape_from_names(names: Sequence[str], width: int) -> Shape:
    """The shape that names such as `b, c, h, w` mean. An axis `_` is read from its place."""
    usual: dict[int, Shape] = {
        2: ("B", width),
        3: ("B", "L", width),
        4: ("B", width, "S", "S"),
        5: ("B", width, "L", "S", "S"),
    }
    unknown: Shape = ("L",)
    places = usual.get(len(names), unknown * len(names))
    shape = [_axis(name, places[index], index, width) for index, name in enumerate(names)]
    if shape.count("S") == 1:  # A lone `width` counts features.
        shape[shape.index("S")] = width
    if len(shape) == 5 and shape[1] == shape[2] == width:
        shape[2] = "L"
    return tuple(shape)


def _axis(name: str, usual: GuessedSize, index: int, width: int) -> GuessedSize:
    said = words(name)
    if name.strip().isdigit():
        return "B" if index == 0 and int(name) == 1 else int(name)
    if not said:
        return usual
    if (index == 0 and said & _BATCH and len(said) <= 3) or said & {"b", "batch", "bsz"}:
        return "B"
    if said & _SIDE:
        return "S"
    return width if said & _FEATURE else "L"
