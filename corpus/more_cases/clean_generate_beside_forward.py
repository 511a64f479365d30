"""A captioner whose decoding loop lives outside its forward pass."""

import torch
from torch import nn


class Captioner(nn.Module):
    def __init__(self, vocab=12, dim=6):
        super().__init__()
        self.embed = nn.Embedding(vocab, dim)
        self.head = nn.Linear(dim, vocab)

    def forward(self, ids):
        return self.head(self.embed(ids).cumsum(1))

    @torch.no_grad()
    def generate(self, prompt, limit=10, stop=0):
        ids = torch.tensor([prompt], device=self.head.weight.device)
        while ids.size(1) < limit:
            best = self(ids)[:, -1:].argmax(-1)
            if best.item() == stop:
                break
            ids = torch.cat([ids, best], dim=1)
        return ids[0].tolist()


def build():
    return Captioner()


def inputs():
    return [(torch.randint(12, (1, 4)),), (torch.randint(12, (2, 7)),)]
