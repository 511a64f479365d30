"""Draws static findings at random from timm, torchvision and MONAI, to be judged by reading."""

import argparse
import importlib.util
import linecache
import random
from pathlib import Path

import tslint

LIBRARIES = ("timm", "torchvision", "monai")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("--count", type=int, default=60)
    options = parser.parse_args()
    folders = [Path(importlib.util.find_spec(name).origin).parent for name in LIBRARIES]
    report = tslint.lint(folders, target="trace")
    findings = [each for each in report.findings if each.severity != "note"]
    print(f"{options.count} of {len(findings)} findings")
    for number, finding in enumerate(
        random.Random(options.seed).sample(findings, options.count), 1
    ):
        path, line = finding.span.path, finding.span.line
        print(f"\n{number}. {path.relative_to(folders[0].parent)}:{line} {finding.code}")
        for shown in range(line - 2, finding.span.end_line + 1):
            print("  >" if shown == line else "   ", linecache.getline(str(path), shown).strip())
        for item in finding.related[:2]:
            print(f"    = {item.message}: {item.span.path.name}:{item.span.line}")


if __name__ == "__main__":
    main()
