"""The command's flags."""

import argparse
import re
import sys
from argparse import BooleanOptionalAction, Namespace
from pathlib import Path
from typing import NoReturn

from tslint.core.errors import UsageError, suggestion
from tslint.core.files import ARCHIVE_SUFFIXES, CPP_SUFFIXES, PYTHON_SUFFIXES
from tslint.core.options import RUN_CHECKS, Options, checked
from tslint.core.targets import TARGETS
from tslint.core.version import VERSION

FORMATS = ("full", "concise", "json", "github", "gitlab", "sarif")

_NEED_DYNAMIC = "examples run artifact save against tolerance optimize warmup".split()
_EPILOG = """\
examples:
  tslint models/                   read the source; nothing is imported or run
  tslint --dynamic --device cuda   also build, trace and run the models
  tslint --dynamic --model models/unet.py:UNet --input 'float32[batch,3,height,width]'
  tslint model.pt                  audit a saved archive

exit code: 0 clean, 1 findings, 2 bad usage or something that could not be checked"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `tslint --help`")


def parse_arguments(argv: list[str]) -> Namespace:
    parser = _parser()
    # Whatever follows `--` is a path. argparse loses the mark when it parses in two rounds.
    end = argv.index("--") if "--" in argv else len(argv)
    arguments, unknown = parser.parse_known_intermixed_args(argv[:end])
    if unknown:
        flag = unknown[0].partition("=")[0]
        known = re.findall(r"--[a-z-]+", parser.format_help())
        raise UsageError(f"unknown flag `{flag}`; {suggestion(flag, known, 'see `tslint --help`')}")
    arguments.paths += argv[end + 1 :]
    if sys.platform == "win32":
        arguments.paths = [path for each in arguments.paths for path in _expanded(each)]
    given = arguments.write_baseline
    if given and (Path(given).is_dir() or given.endswith(PYTHON_SUFFIXES)):
        # In `--write-baseline models/`, the flag has swallowed a path to lint.
        arguments.paths, arguments.write_baseline = [given, *arguments.paths], ""
    _refuse_conflicts(arguments)
    return arguments


def _expanded(path: str) -> list[str]:
    """The shells of Windows leave wildcards to the program. No name there can hold one."""
    from glob import glob

    has_wildcard = "*" in path or "?" in path
    found = glob(path.replace("[", "[[]"), recursive=True) if has_wildcard else []  # noqa: PTH207
    return sorted(found) or [path]


def _refuse_conflicts(arguments: Namespace) -> None:
    if arguments.statistics and arguments.output_format not in ("full", "concise", "json"):
        raise UsageError("--statistics needs the output format full, concise or json")
    if arguments.write_baseline is not None and (arguments.fix or arguments.diff):
        raise UsageError("fix first, then use --write-baseline in a run of its own")
    if arguments.lsp and (arguments.dynamic or arguments.model or arguments.fix or arguments.paths):
        raise UsageError(
            "--lsp lints what the editor opens; drop --dynamic, --model, --fix and paths"
        )
    if arguments.stdio and not arguments.lsp:
        raise UsageError("--stdio is for the language server; add --lsp")
    if arguments.config and arguments.isolated:
        raise UsageError("give --config or --isolated, not both")
    report = arguments.output_file
    inputs = (*PYTHON_SUFFIXES, *CPP_SUFFIXES, *ARCHIVE_SUFFIXES, ".toml")
    if report and report.suffix.lower() in inputs:
        raise UsageError(f"--output-file would overwrite {report}; give the report its own name")


def options_from(arguments: Namespace) -> Options:
    """The flags that override settings, checked and under the settings' names."""
    for name in _NEED_DYNAMIC:
        if getattr(arguments, name) and not arguments.dynamic:
            raise UsageError(f"--{name} is for the dynamic pass, which runs code; add --dynamic")
    if (arguments.input or arguments.dim) and not (arguments.model or arguments.dynamic):
        raise UsageError(
            "--input and --dim describe a model; name it with --model, or add --dynamic"
        )
    given = {name.replace("_", "-"): value for name, value in vars(arguments).items()}
    flags = {key: value for key, value in given.items() if key in RUN_CHECKS and value is not None}
    return checked(flags | _model_flags(arguments), RUN_CHECKS, _flag_of)


def _flag_of(key: str) -> str:
    return "--" + (key.removesuffix("s") if key in ("dims", "inputs", "models") else key)


def _model_flags(arguments: Namespace) -> Options:
    if arguments.input and arguments.examples:
        raise UsageError("give --input or --examples, not both")
    given = {"inputs": arguments.input, "dims": arguments.dim and _dims(arguments.dim)}
    given |= {"examples": arguments.examples, "method": arguments.method}
    shared = {key: value for key, value in given.items() if value is not None}
    if not arguments.model:
        for name in ("examples", "method"):
            if getattr(arguments, name):
                raise UsageError(f"--{name} describes a model; name that with --model")
        return shared
    return {"models": [{"model": model, **shared} for model in arguments.model]}


def _dims(flags: list[str]) -> dict[str, str]:
    ranges: dict[str, str] = {}
    for flag in flags:
        name, sign, sizes = (part.strip() for part in flag.partition("="))
        if not (name and sign) or "=" in sizes.replace("..=", "") or name[-1] in "<>":
            raise UsageError(
                f"--dim: cannot read {flag!r}; write one NAME=MIN..MAX:STEP to a flag, "
                "such as height=64..1088:32"
            )
        if ranges.setdefault(name, sizes) != sizes:
            raise UsageError(f"--dim bounds `{name}` twice; give it one range, as MIN..MAX:STEP")
    return ranges


def _comma_list(text: str) -> list[str]:
    # A comma within braces belongs to a glob.
    items = [item for item in re.split(r",(?![^{]*\})", text) if item.strip()]
    if not items:  # An unset shell variable must not turn every rule off.
        raise argparse.ArgumentTypeError("the list is empty")
    return items


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="tslint",
        usage="tslint [options] [PATH ...]",
        description="Find the lines that will break a PyTorch model after export.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="files, folders or saved archives (default: .)")
    add("-V", "--version", action="version", version=f"tslint {VERSION}")
    add("--explain", metavar="RULE", help="print a rule's page, by code or name")
    add("--lsp", action="store_true", help="be a language server on standard input and output")
    add("--stdio", action="store_true", help=argparse.SUPPRESS)  # Editors add it to `--lsp`.
    add("--list-rules", action="store_true", help="list every rule")
    for add_group in (_what_to_check, _files, _fixes, _report, _dynamic):
        add_group(parser)
    return parser


def _what_to_check(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what to check").add_argument
    for flag, metavar, text in (
        (
            "--target",
            "NAMES",
            f"{', '.join(TARGETS)}, or auto (default: those that the project calls, else trace)",
        ),
        ("--select", "RULES", "only these prefixes, codes or names"),
        ("--extend-select", "RULES", "these too"),
        ("--ignore", "RULES", "not these"),
    ):
        add(flag, type=_comma_list, action="extend", metavar=metavar, help=text)
    add("--torch-version", metavar="X.Y", help="the torch that will export the model")
    add("--fixed-shapes", action=BooleanOptionalAction, help="inputs keep the traced sizes")
    add("--fixed-device", action=BooleanOptionalAction, help="served where it was traced")


def _files(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("files and settings").add_argument
    for flag, text in (
        ("--exclude", "leave these out, in place of the `exclude` setting"),
        ("--extend-exclude", "leave these out too"),
    ):
        add(flag, type=_comma_list, action="extend", metavar="GLOBS", help=text)
    add("--force-exclude", action=BooleanOptionalAction, help="exclude even paths that are named")
    add("--respect-gitignore", action=BooleanOptionalAction, help="skip what git ignores (default)")
    add("--config", type=Path, metavar="FILE", help="use this settings file for every path")
    add("--isolated", action="store_true", help="use no settings file")
    add("-j", "--jobs", type=int, metavar="N", help="processes to use")
    add("-n", "--no-cache", dest="cache", action="store_false", default=None, help="use no cache")


def _fixes(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("fixes").add_argument
    add("--fix", action="store_true", help="apply the fixes that keep eager behaviour")
    add("--diff", action="store_true", help="show what --fix would change, and write nothing")
    add("--unsafe-fixes", action="store_true", help="include fixes that need an assumption")


def _report(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("report").add_argument
    add("--output-format", choices=FORMATS, default="full", metavar="NAME", help=", ".join(FORMATS))
    add("-o", "--output-file", type=Path, metavar="FILE", help="write the report here")
    add("--statistics", action="store_true", help="count the findings of each rule")
    add("--show-refuted", action="store_true", help="list findings that a run refuted")
    add("-e", "--exit-zero", action="store_true", help="exit with 0 in spite of findings")
    add("--baseline", metavar="FILE", help="hide the findings recorded in this file")
    add(
        "--write-baseline",
        nargs="?",
        const="",
        metavar="FILE",
        help="record today's findings (default: the --baseline file, or tslint-baseline.json)",
    )


def _dynamic(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("dynamic pass (imports and runs your code)").add_argument
    add("--dynamic", action="store_true", help="build, export and run the models")
    add("--model", action="append", metavar="FILE:EXPR", help="a class, factory or instance")
    add("--input", action="append", metavar="SPEC", help="one argument, as float32[batch,3,8,8]")
    add("--dim", action="append", metavar="RANGE", help="as height=64..1088:32")
    add("--examples", metavar="FILE:FUNCTION", help="returns a list of argument tuples")
    add("--method", metavar="NAME", help="the method to export (default: forward)")
    add("--run", metavar="COMMAND", help="take models and inputs from your own export script")
    add("--artifact", metavar="FILE", help="compare this exported file with the model")
    add("--save", metavar="DIR", help="write each ready file here, with its script and record")
    add(
        "--no-cure",
        dest="cure",
        action="store_false",
        default=None,
        help="save only what a plain export gets right",
    )
    add("--against", metavar="REVISION", help="eager results must be those of this git revision")
    add("--tolerance", type=float, metavar="SHARE", help="for a quantised or halved file")
    add("--device", help="cpu (the default) or cuda")
    add(
        "--probes",
        type=int,
        metavar="N",
        help="N made-up inputs for each model, besides the ends of ranges",
    )
    add("--timeout", type=float, metavar="SECONDS", help="for each model (default: 300)")
    add("--seed", type=int, metavar="N", help="for weights and inputs (default: 0)")
    add("--onnx-opset", type=int, metavar="N", help="the opset for --target onnx")
    for flag, text in (
        ("--onnx-legacy", "use the TorchScript-based ONNX exporter"),
        ("--optimize", "also apply optimize_for_inference, and measure the drift"),
        ("--warmup", "time the loaded model's first calls"),
    ):
        add(flag, action="store_true", default=None, help=text)
    add(
        "--no-simulate",
        dest="simulate",
        action="store_false",
        default=None,
        help="fail where there is no real GPU",
    )
