"""Flags in, report out."""

import gc
import sys

from tslint.cli.arguments import parse_arguments
from tslint.cli.commands import run_command
from tslint.cli.signals import unwinding_on_termination
from tslint.cli.streams import say_error
from tslint.core.errors import UsageError, internal_error

_INTERRUPTED = 130


def main(argv: list[str] | None = None) -> int:
    try:
        arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
        if argv is None and not (arguments.dynamic or arguments.lsp):
            gc.disable()  # The static pass collects for itself, and leaves a large heap of trees.
        with unwinding_on_termination():
            return run_command(arguments)
    except UsageError as error:
        say_error(str(error))
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:
        say_error(internal_error("tslint", error))
    finally:
        # Spare the process a last walk over every object. Torch's Triton would report leaks.
        if argv is None and "torch" not in sys.modules:
            gc.freeze()
    return 2
