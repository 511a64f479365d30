"""A branch or loop on a size was frozen."""
