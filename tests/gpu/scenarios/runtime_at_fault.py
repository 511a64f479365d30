"""The search for a runtime's fault runs the program on the GPU, after it was converted.

Command: --device cuda --probes 4 --target openvino --model FILE:Overflows --input float32[n,8,9]
Needs: openvino
"""

from torch import nn


class Overflows(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(8, 8, 3)

    def forward(self, x):
        large = (x * 9).long() * 2**30  # TSL823
        return self.conv(x), large
