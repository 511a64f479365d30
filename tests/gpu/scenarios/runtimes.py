"""ExecuTorch and OpenVINO take a program on the CPU, in the check and in the saved script.

Command: --device cuda --probes 4 --target executorch,openvino --save dist
Needs: executorch openvino
"""

import torch
from torch import nn


class Cnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(16, 8, 3)

    def forward(self, x):
        return self.conv(x) + torch.arange(10, device=x.device)
