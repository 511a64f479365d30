"""The user's own trace of a CNN keeps TF32, which is no fault of the file.

Setup: FILE
Command: --device cuda --model FILE:Cnn --input float32[batch,16,12,12] --artifact cnn.pt --optimize
"""

import torch
from torch import nn


class Cnn(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(1)
        self.first, self.second = nn.Conv2d(16, 32, 3), nn.Conv2d(32, 16, 3)

    def forward(self, x):
        return self.second(self.first(x).relu())


if __name__ == "__main__":
    torch.jit.trace(Cnn().eval().cuda(), torch.randn(2, 16, 12, 12).cuda()).save("cnn.pt")
