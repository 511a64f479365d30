"""One module for each exporter, named after its target and holding an `EXPORTER`."""
