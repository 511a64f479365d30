"""A comment or a docstring changes no finding."""

import pytest

SIZE_ONE = """
    import torch

    class Net(torch.nn.Module):
        def forward(self, x):
            return x * 2

    {}
    torch.export.export(Net(), (torch.ones(1, 3),), dynamic_shapes=({{0: torch.export.Dim("n")}},))
"""
BASE = """
    import torch

    class Base(torch.nn.Module):
        def forward(self, x):
            return x.cuda() if self.on_gpu else x

    class Net(Base):
        on_gpu = False

    {}
"""
SETTING = "torch.fx.experimental._config.{}"


@pytest.mark.parametrize(
    ("source", "code"),
    [
        (SIZE_ONE, SETTING.format("backed_size_oblivious = True")),
        (SIZE_ONE, SETTING.format("patch('backed_size_oblivious', True).__enter__()")),
        (BASE, "__all__ = ['Base']"),
    ],
)
def test_a_name_counts_only_in_code(folder, source, code):
    def found(line):
        folder.write("net.py", source.format(line))
        return folder.found("--target", "trace,export")

    assert found(f"# {code}") == found(f'"""Not {code}."""') == found("pass") != found(code)
