"""With the default device, `--save` works on a machine with a GPU as on one without.

Command: --target onnx --onnx-legacy --model FILE:Ramp --input float32[batch,8] --save dist
Needs: onnxruntime
"""

import torch
from torch import nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Ramp(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(8, 8)

    def forward(self, x):
        return self.fc(x) + torch.arange(8).to(DEVICE)
