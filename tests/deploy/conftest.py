import sys
from pathlib import Path

# The suite runs with --import-mode=importlib, which leaves the helpers off the path.
sys.path[:0] = [str(Path(__file__).parent), str(Path(__file__).parents[1] / "rules")]
