"""A best-first search for arguments that a model takes, steered by how each guess fails."""

import heapq
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from tslint.dynamic.runtime.inputs import tensors_in
from tslint.dynamic.subjects.inference.guess import Guess, GuessedSize, Slot
from tslint.dynamic.subjects.inference.hints import Hints
from tslint.dynamic.subjects.inference.trial import InputTrial

Move = tuple[float, Guess]
"""A further guess, and how far-fetched it is."""

_SIDES = (64, 28, 224, 16, 32, 8, 128, 256, 96, 14, 7, 84, 48, 299, 4, 384, 512)
_LENGTHS = (16, 64, 4, 8, 32, 49, 196, 256, 1024, 1, 4096, 16000)
_MOST_ELEMENTS = 2**22
# Both limits count work, not time, so that every machine comes to the same end.
_MOST_TRIES = 1500
_MOST_WORK = 6e8
_SECOND_OPINIONS = 40


@dataclass(frozen=True)
class FoundInput:
    guess: Guess
    trial: InputTrial


def search(
    choices: Sequence[Sequence[Slot]], hints: Hints, run: Callable[[Guess], InputTrial]
) -> FoundInput:
    """The first guess that is done and plausible, else the one that came furthest."""
    order = itertools.count()
    queue = [(0.0, next(order), _first_guess(choices, hints), -1)]
    tried: set[Guess] = set()
    best: FoundInput | None = None
    doubtful: FoundInput | None = None
    work, most_tries = 0, _MOST_TRIES
    while queue and len(tried) < most_tries and work < _MOST_WORK:
        cost, _, guess, before = heapq.heappop(queue)
        if guess in tried or (tried and guess.elements > _MOST_ELEMENTS):
            continue
        tried.add(guess)
        trial = run(guess)
        if trial.is_done:
            is_plausible = _keeps_batch(guess, trial) and not _is_coincidence(guess, hints)
            if is_plausible and not (doubtful and guess.batch == 1):
                return FoundInput(guess, trial)
            if not doubtful:
                doubtful, most_tries = FoundInput(guess, trial), len(tried) + _SECOND_OPINIONS
        work += trial.work
        reached = 0 if trial.is_unbatched else len(trial.sites)
        if not best or (trial.error and reached > len(best.trial.sites)):
            best = FoundInput(guess, trial)
        base = cost / 2 if reached > before else cost + (1 if reached == before else 3)
        for extra, moved in _moves(guess, trial, choices, hints):
            if moved not in tried:
                heapq.heappush(queue, (base + extra, next(order), moved, max(reached, before)))
    assert best
    return doubtful or best


def _keeps_batch(guess: Guess, trial: InputTrial) -> bool:
    """Whether the output keeps the batch. If not, the input's rank may be too low."""
    shapes = [tensor.shape for tensor in tensors_in(trial.output) if tensor.dim()]
    is_batched = any(slot.shape[:1] == ("B",) for slot in guess.slots)
    kept = (guess.batch in shape or shape[0] % guess.batch == 0 for shape in shapes)
    return not shapes or not is_batched or any(kept)


def _is_coincidence(guess: Guess, hints: Hints) -> bool:
    """Whether a guess may fit by chance: a free size is 1 or another's, or lengths are idle."""
    for slot in guess.slots:
        if slot.kind == "lengths" and not any("L" in other.shape for other in guess.slots):
            return True
        if "L" in slot.shape and guess.length in (1, guess.batch, *slot.shape):
            return True
        if "S" in slot.shape and guess.side in slot.shape and guess.side not in hints.widths:
            return True
    return False


def _first_guess(choices: Sequence[Sequence[Slot]], hints: Hints) -> Guess:
    slots = tuple(each[0] for each in choices)
    is_volume = any(len(slot.shape) > 4 for slot in slots)
    side = (64 if hints.is_deep else 32) // (2 if is_volume else 1)
    # A length that equals a width would let the axes be swapped unnoticed.
    length = next(size for size in (12, 20, 24, 28, 36, 40, 44) if size not in hints.widths)
    return Guess(slots, 2, next(iter(hints.sides), side), 4 if is_volume else length)


def _moves(
    guess: Guess, trial: InputTrial, choices: Sequence[Sequence[Slot]], hints: Hints
) -> Iterator[Move]:
    misfits = _misfits(trial)
    for index, slot in enumerate(guess.slots):
        is_suspect = index in trial.suspects or not trial.suspects or slot.kind == "constant"
        # Of two arguments that clash, the later one is likelier to be wrong.
        doubt = (0 if is_suspect else 2) + (0.5 if index < max(trial.suspects, default=0) else 0)
        others = [(1 + rank / 6, other) for rank, other in enumerate(choices[index])]
        others += _like_the_rest(guess, index)
        others += _repairs(guess, slot, trial, misfits, hints)
        yield from ((doubt + cost, guess.with_slot(index, other)) for cost, other in others)
    yield from _resizes(guess, trial, misfits, hints)
    yield 4, replace(guess, batch=1)


def _misfits(trial: InputTrial) -> list[tuple[int, int]]:
    """Pairs of a size that may be wrong, and what it should perhaps be."""
    if trial.misfit:
        return [trial.misfit]
    text = re.sub(r"(dimension|number|dim|entry|position) -?\d+|\d-?[dD]\b", "", str(trial.error))
    numbers = list(dict.fromkeys(int(digits) for digits in re.findall(r"\d{1,7}", text[-300:])))
    return list(itertools.permutations([number for number in numbers if number][:5], 2))


def _like_the_rest(guess: Guess, index: int) -> Iterator[tuple[float, Slot]]:
    slot = guess.slots[index]
    if slot.kind in ("constant", "lengths", "sizes"):
        return
    for other in guess.slots[:index]:
        if other.shape:
            yield 0.9, replace(slot, shape=other.shape)
        if len(other.shape) > 1:
            yield 1.6, replace(slot, shape=other.shape[:-1])
            yield 1.6, replace(slot, shape=(other.shape[0], 1, *other.shape[2:]))


def _repairs(
    guess: Guess, slot: Slot, trial: InputTrial, misfits: list[tuple[int, int]], hints: Hints
) -> Iterator[tuple[float, Slot]]:
    if trial.table and slot.shape:
        shape = tuple(axis for axis in slot.shape if not isinstance(axis, int)) or slot.shape
        yield 0.4, Slot("index", shape[:2] if "S" in shape else shape, trial.table)
    if slot.kind == "index":
        smaller = [size for size in (*hints.vocabularies, 4, 2) if size < slot.value]
        yield from ((1.5, replace(slot, value=size)) for size in smaller)
    vagueness = len(misfits) / 10
    for place, axis in enumerate(slot.shape):
        size = guess.size(axis)
        sizes = [(0.3, wanted) for got, wanted in misfits if got == size]
        if isinstance(axis, int):
            sizes += [
                (0.8, size * wanted // got)
                for got, wanted in misfits
                if _divides(got, size * wanted)
            ]
            sizes += [(0.9, size + wanted - got) for got, wanted in misfits]
            # One channel fits by broadcasting, whatever is meant.
            sizes = [(cost + (wanted == 1 and not trial.misfit), wanted) for cost, wanted in sizes]
            sizes += [(1.8, width) for width in hints.widths]
            sizes += [(2, width) for width in (2, 3, 4, 8, 1)]
        elif axis == "B" or trial.misfit:
            continue
        else:
            sizes = [(cost + 1.5, wanted) for cost, wanted in sizes]
        for cost, wanted in sizes:
            if wanted > 0:
                shape = (*slot.shape[:place], wanted, *slot.shape[place + 1 :])
                yield cost + vagueness, replace(slot, shape=shape)


def _divides(divisor: int, number: int) -> bool:
    return divisor > 0 and number % divisor == 0


def _resizes(
    guess: Guess, trial: InputTrial, misfits: list[tuple[int, int]], hints: Hints
) -> Iterator[Move]:
    ladders: dict[GuessedSize, tuple[int, ...]] = {
        "S": (*hints.sides, *_SIDES),
        "L": (*hints.lengths, *_LENGTHS),
    }
    is_small = re.search(r"too small|greater than|smaller than|less than", str(trial.error))
    for axis, ladder in ladders.items():
        count = max(slot.shape.count(axis) for slot in guess.slots)
        if not count:
            continue
        size = guess.size(axis)
        sizes = [(1.1 + rank / 8, each) for rank, each in enumerate(ladder)]
        sizes += [(0.4, size * 2), (0.6, size * 4)] if is_small else []
        for got, wanted in misfits:
            vagueness = len(misfits) / 10
            sizes += [(0.5 + vagueness, wanted)] if got == size and not trial.misfit else []
            scaled = round(size * (wanted / max(got, 1)) ** (1 / count))
            sizes += [(0.6 + vagueness + abs(off) / 3, scaled + off) for off in (0, -1, 1, -2, 2)]
        yield from ((cost, guess.with_size(axis, each)) for cost, each in sizes if each > 0)
