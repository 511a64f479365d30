"""What a script does with a model after exporting it."""

from tslint.rules.deploy import (
    save_after_optimize,
    tensorrt_load_without_import,
    tensorrt_negative_padding,
    tensorrt_unloadable_save,
)

MODULES = (
    save_after_optimize,
    tensorrt_load_without_import,
    tensorrt_negative_padding,
    tensorrt_unloadable_save,
)
