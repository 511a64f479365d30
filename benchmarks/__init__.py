"""Long runs that measure tslint. Run each from the root, as `python -m benchmarks.NAME`."""
