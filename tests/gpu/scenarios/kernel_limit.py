"""On a GPU, torch caps the batch of a batch norm at 65,535. That is a range, and no fault.

Command: --device cuda --target export --model FILE:Normed --input float32[batch,2,3] --save dist
"""

from torch import nn


class Normed(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv1d(2, 2, 1), nn.BatchNorm1d(2)

    def forward(self, x):
        return self.norm(self.conv(x))
