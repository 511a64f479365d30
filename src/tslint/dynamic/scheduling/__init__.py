"""The parent's side of the pass: runs the jobs in children, and joins their results."""
