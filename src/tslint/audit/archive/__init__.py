"""Reading `.pt` and `.pt2` archives as data: no torch, no unpickling, nothing executed."""
