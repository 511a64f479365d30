from pathlib import Path

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from corpus import files
from tslint.analysis.source import fragment, positions


def test_positions_are_those_of_libcst():
    cases = files.find(files.CASES)[::10]
    for file in (*cases, Path(fragment.__file__), Path(positions.__file__)):
        module = cst.parse_module(file.read_text())
        wanted = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
        ours = fragment._parse(file.read_text())  # Its blanks and commas are shared.
        found = positions.Positions(ours)
        for node, twin in list(zip(fragment.walk(module), fragment.walk(ours), strict=True))[1:]:
            start, end = wanted[node].start, wanted[node].end
            assert found.of(twin) == ((start.line, start.column + 1), (end.line, end.column + 1))
