"""Caches, counters, Python randomness and train mode."""

from tslint.rules.state import export_in_train_mode, python_randomness, stale_cache, state_update

MODULES = (
    export_in_train_mode,
    python_randomness,
    stale_cache,
    state_update,
)
