"""The part of an exporter's error that is worth repeating."""

import re

_COLOUR = re.compile(r"\x1b\[\d+m")
_ADDRESS = re.compile(r" object at 0x\w+| at 0x\w+| \(<class '[\w.]+'>, \d+\)|\b0x[0-9a-f]{8,}")
_FOLDERS = re.compile(r"(?<![\w.])(?:[A-Z]:)?(?:[/\\][\w.+-]+)+[/\\](?=[\w.+-]+\.\w+)")
_CPP_PLACE = re.compile(r".*INTERNAL ASSERT FAILED.*|\S+\.(?:cpp|cc|cu|h)\b\"?:\d+:?", re.S)
"""An assertion in torch's C++ tells its user nothing, and nor does the name of a file there."""
_SUGGESTION = re.compile(
    r"(?:^|(?<=[.:] ))(?:Hint: )?(?:Please |You (?:can|could|may|should) )?"
    r"((?:[Cc]onsider|[Tt]ry|[Uu]se|[Rr]egister|[Pp]ass|[Ss]et) .{8,200}?)(?:\.(?: |$)|$)",
    re.M,
)
_NO_CURE = re.compile(
    r"(?-i:TORCH)|https?:|debug|report|issue|draft_export|verbose|\blog(s|ging)\b|opset|dynamo"
    r"|tlparse|guard_or_",
    re.I,
)


def suggestion(text: str) -> str | None:
    """The cure that torch's own message holds."""
    cures = (
        cure for cure in _SUGGESTION.findall(_COLOUR.sub("", text)) if not _NO_CURE.search(cure)
    )
    return next((f"torch suggests: {tidy(cure[0].lower() + cure[1:])}" for cure in cures), None)


def first_sentence(text: str) -> str:
    """The first sentence of a message, without colours or advice on filing bugs."""
    line = next(iter(_COLOUR.sub("", text).strip().splitlines()), "")
    line = _CPP_PLACE.sub(lambda at: "an assertion inside torch fails" * ("ASSERT" in at[0]), line)
    line = re.sub(r" \(unhinted: .*| \(https?://.*| +\[Caused by the value .*", "", line)
    sentence = tidy(re.split(r"(?<=[\w'>)])(?<!e\.g|i\.e)\.\s+(?=[A-Z(])", line)[0])
    return sentence if len(sentence) <= 200 else sentence[:197] + "..."


def tidy(text: str) -> str:
    """The text without addresses and folders, which differ from run to run."""
    return (
        " ".join(_FOLDERS.sub("", _ADDRESS.sub(" ", text)).split()).replace(" >", ">").strip(". :")
    )
