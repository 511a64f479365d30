"""Flags in, report out."""

import sys

from tslint.catalogue import RULES
from tslint.cli.arguments import options_from, parse_arguments
from tslint.core.configuration import Configuration
from tslint.core.errors import UsageError
from tslint.output import json
from tslint.pipeline.projects import find_workspace
from tslint.pipeline.run import lint_workspace


def main(argv: list[str] | None = None) -> int:
    try:
        arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
        configuration = Configuration(options_from(arguments), RULES, arguments.config)
        report = lint_workspace(find_workspace(arguments.paths, configuration))
    except UsageError as error:
        print(f"tslint: error: {error}", file=sys.stderr)
        return 2
    sys.stdout.write(json.render(report))
    return report.exit_code
