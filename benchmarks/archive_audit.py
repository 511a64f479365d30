"""Measures the audit of saved archives.

python -m benchmarks.archive_audit [CASES]

It compares the audit of each case's trace with the pins that the dynamic pass confirms, once traced
on a simulated GPU and once on the CPU. Then it times the whole command on a 100 MB archive.
"""

import resource
import subprocess
import sys
import tempfile
import time
import warnings
from functools import cache
from pathlib import Path

import torch
from torch import nn

from benchmarks.command import TSLINT
from corpus import files
from tslint.audit.findings import audit
from tslint.catalogue import RULES
from tslint.core.settings import Settings
from tslint.dynamic.examining.examine import examine
from tslint.dynamic.probes.declared import as_examples
from tslint.dynamic.records.subject import Subject
from tslint.dynamic.runtime.device import serving

NEEDED_SHARE = 0.9
NEEDED_SECONDS = 0.5
import_case = cache(files.load)


def both_views(path: Path, settings: Settings):
    """The lines that the dynamic pass finds pinned, and the audit of the trace that it saved."""
    audited = []

    def audit_it(bench, exported):
        audited.extend(f for f in audit(exported.artifact.path).findings if f.fails_run)
        return ()

    with serving(settings):
        case = import_case(path)
        examples = as_examples(case.inputs(), path.name)[:1]
    (outcome,) = examine(
        Subject(path.stem, case.build, examples), settings, (), [audit_it]
    ).outcomes
    if outcome.errors:
        raise SystemExit("\n".join(outcome.errors))
    pins = [f for f in outcome.faults if RULES[f.code].kind == "device" and f.severity != "note"]
    return {(fault.span.path, fault.span.line) for fault in pins}, audited


def score_pins(folder: Path, device: str) -> bool:
    settings = Settings(folder, device=device, probes=0)
    wanted = found = extra = clean = quiet = 0
    for path in files.find(folder):
        pins, audited = both_views(path, settings)
        lines = {(finding.span.path, finding.span.line) for finding in audited}
        for word, places in (("missed", pins - lines), ("extra", lines - pins)):
            for file, line in sorted(places):
                print(f"  {word}: {file.name}:{line}")
        wanted, found, extra = (
            wanted + len(pins),
            found + len(pins & lines),
            extra + len(lines - pins),
        )
        if path.name.startswith("clean_"):
            clean, quiet = clean + 1, quiet + (not audited)
    print(f"on {device}: {found}/{wanted} pins, {extra} more; {quiet}/{clean} clean cases quiet")
    return wanted > 0 and found >= NEEDED_SHARE * wanted and quiet == clean


class Deep(nn.Module):
    """As many layers and weights as a ResNet-50, and a pin, so that debug information is read."""

    def __init__(self):
        super().__init__()
        blocks = (
            (nn.Conv2d(232, 232, 3, padding=1), nn.BatchNorm2d(232), nn.ReLU()) for _ in range(53)
        )
        self.layers = nn.Sequential(*(nn.Sequential(*block) for block in blocks))

    def forward(self, x):
        return self.layers(x) + torch.ones(1)


def time_large_archive() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.pt")
        torch.jit._trace.trace(Deep().eval(), torch.ones(1, 232, 4, 4), check_trace=False).save(
            path
        )
        wall, cpu = map(min, zip(*(time_command(path) for _ in range(5)), strict=True))
        megabytes = path.stat().st_size / 1e6
    print(f"`tslint large.pt`, {megabytes:.0f} MB: {wall:.2f} s, {cpu:.2f} s of CPU (best of 5)")
    return wall < NEEDED_SECONDS


def time_command(path: Path) -> tuple[float, float]:
    def cpu_time():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    wall, cpu = time.perf_counter(), cpu_time()
    run = subprocess.run([*TSLINT, path], capture_output=True, text=True)
    if "TSL402" not in run.stdout:
        raise SystemExit(f"the audit missed the pin:\n{run.stdout}{run.stderr}")
    return time.perf_counter() - wall, cpu_time() - cpu


def main() -> int:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    folder = Path(sys.argv[1]) if sys.argv[1:] else files.CASES
    passed = [score_pins(folder.resolve(), device) for device in ("cuda", "cpu")]
    return int(not all([*passed, time_large_archive()]))


if __name__ == "__main__":
    sys.exit(main())
