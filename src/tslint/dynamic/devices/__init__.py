"""The simulated GPU, and the devices that a graph is tied to."""
