"""A script that works on its GPU is judged there, though `--device cuda` is not given.

Command: --probes 4 --run FILE
"""

import torch
from torch import nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SCALE = torch.rand(8, device=DEVICE)


class Centred(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(8, 8)
        self.mean = torch.rand(8, device=DEVICE)

    def forward(self, x):
        return self.fc(x - self.mean) * SCALE


class Cnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(16, 32, 3), nn.ConvTranspose2d(32, 16, 3)

    def forward(self, x):
        return self.second(self.first(x).relu())


class AroundTrace(nn.Module):
    """Here eager mode holds the switch too."""

    def __init__(self, traced):
        super().__init__()
        self.traced = traced

    def forward(self, x):
        return self.traced(x) + x


class Masked(nn.Module):
    def forward(self, x, lengths):
        is_real = torch.arange(x.size(1)) < lengths[:, None]
        return x * is_real.type_as(x)


class Averaged(nn.Module):
    def forward(self, x):
        return x.sum(0) / len(x)  # TSL101


if __name__ == "__main__":
    rows, images = torch.randn(2, 8, device=DEVICE), torch.randn(2, 16, 12, 12, device=DEVICE)

    def traced(model, example):
        return torch.jit.trace(model.to(DEVICE).eval(), example)

    traced(Centred(), rows).save("centred.pt")
    traced(Averaged(), rows).save("averaged.pt")
    masked = torch.export.export(Masked().eval(), (rows, torch.tensor([8, 3])))
    torch.export.save(masked, "masked.pt2")
    cnn = traced(Cnn(), images)
    cnn.save("cnn.pt")
    torch.jit.freeze(traced(Cnn(), images)).save("frozen.pt")
    torch.jit.optimize_for_inference(traced(Cnn(), images))
    traced(AroundTrace(cnn), images).save("around.pt")
