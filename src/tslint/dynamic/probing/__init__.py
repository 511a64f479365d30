"""Makes inputs, runs eager mode and the artifact on them, and compares."""
