"""What `fixed-shapes` and `fixed-device` leave of a run's findings and verdicts."""

from dataclasses import replace
from pathlib import Path

import pytest

from tslint.catalogue import RULES
from tslint.core.finding import Evidence, Finding, Span
from tslint.core.report import ModelResult, Report
from tslint.pipeline.run import configuration_from_keywords, finish


def settings_from_keywords(**options):
    return configuration_from_keywords(**options).settings_in(Path.cwd())


FAULTY = ModelResult("net", "trace", "cpu", False, "faulty")


def confirmed(folder, code, failed_with="float32[2]", **changes):
    evidence = Evidence("net", "trace", 0, ("float32[1]",), (failed_with,), "differs")
    span = Span(folder.path / "library.py", 1, 1, 1, 2)
    finding = Finding.of(
        RULES[code], span, "", ("trace",), status="confirmed", evidence=(evidence,)
    )
    return replace(finding, **changes)


@pytest.mark.parametrize(
    ("code", "changes", "verdict"),
    [
        ("TSL101", {}, "ready"),
        ("TSL201", {}, "ready"),
        ("TSL403", {}, "ready"),
        ("TSL108", {"failed_with": "float32[1]"}, "faulty"),
        ("TSL402", {"mixes_devices": True}, "faulty"),
        ("TSL301", {}, "faulty"),
    ],
)
def test_only_faults_that_need_a_change_are_ruled_out(folder, code, changes, verdict):
    report = Report((confirmed(folder, code, **changes),), (FAULTY,))
    report = finish(report, settings_from_keywords(fixed_shapes=True, fixed_device=True))
    assert report.models[0].verdict == verdict
    assert report.exit_code == (verdict == "faulty")
    assert bool(report.models[0].remarks) == (verdict == "ready")


def test_ruling_out_does_not_make_a_half_checked_model_ready(folder):
    report = Report((confirmed(folder, "TSL403"),), (replace(FAULTY, reason="one size ran"),))
    report = finish(report, settings_from_keywords(fixed_device=True))
    assert (report.models[0].verdict, report.exit_code) == ("unchecked", 2)


def test_a_fault_suppressed_in_a_library_still_makes_the_model_faulty(folder):
    folder.write("library.py", "x.item()  # tslint: ignore[TSL301]")
    report = Report((confirmed(folder, "TSL101"), confirmed(folder, "TSL301")), (FAULTY,))
    report = finish(report, settings_from_keywords(fixed_shapes=True))
    assert (report.models[0].verdict, report.suppressed, report.exit_code) == ("faulty", 1, 0)


def test_a_mix_of_devices_stays_a_fault_in_the_source(folder):
    folder.model("mix.py", "return x + torch.ones(3)")
    folder.model("pin.py", "return x + torch.ones(3, device=x.device)")
    assert folder.flagged() == ["mix.py", "pin.py"]
    assert folder.flagged("--fixed-device") == ["mix.py"]
    assert "1 ruled out (fixed-device)" in folder.run("--fixed-device").out
