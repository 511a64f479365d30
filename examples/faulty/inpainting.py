"""Fills the holes of an image with partial convolutions, which look only at known pixels."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class PartialConv(nn.Module):
    """A 3x3 convolution over the known pixels. It also returns which pixels are now known."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.stride = stride
        self.conv = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)

    def forward(self, features: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        window = torch.ones(1, 1, 3, 3).cuda()
        seen = F.conv2d(mask, window, stride=self.stride, padding=1)
        scaled = self.conv(features * mask) * 9 / seen.clamp(min=1)
        nothing = torch.zeros(scaled.shape, device="cuda")
        return torch.where(seen > 0, scaled, nothing), seen.clamp(max=1)


class Inpainter(nn.Module):
    """Takes an RGB image, and a mask with one channel that is 0 in the holes and 1 elsewhere."""

    def __init__(self, width: int = 8) -> None:
        super().__init__()
        self.down = PartialConv(3, width, stride=2)
        self.middle = PartialConv(width, width)
        self.paint = nn.Conv2d(width + 4, 3, 3, padding=1)

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        features, known = self.down(image, mask)
        features, _ = self.middle(features.relu(), known)
        features = F.interpolate(features.relu(), size=image.shape[2:], mode="bilinear")
        painted = self.paint(torch.cat([features, image * mask, mask], dim=1))
        return image * mask + painted.sigmoid() * (1 - mask)
