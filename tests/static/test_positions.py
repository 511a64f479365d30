from pathlib import Path

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from tslint.analysis.source import fragment, positions


def test_positions_are_those_of_libcst():
    cases = sorted((Path(__file__).parent.parent / "cases").glob("*.py"))[::10]
    for file in (*cases, Path(fragment.__file__), Path(positions.__file__)):
        module = cst.parse_module(file.read_text())
        wanted = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
        found = positions.Positions(module)
        for node in list(fragment.walk(module))[1:]:
            start, end = wanted[node].start, wanted[node].end
            assert found.of(node) == ((start.line, start.column + 1), (end.line, end.column + 1))
