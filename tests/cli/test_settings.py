import codecs

import pytest

import tslint

BOTH = "n = len(x)\nreturn x.reshape(n, -1).cuda()"
SHAPE, DEVICE = "net.py:7 TSL101", "net.py:8 TSL401"


@pytest.mark.parametrize(
    ("settings", "flags", "expected"),
    [
        ("", "", [SHAPE, DEVICE]),
        ('ignore = ["TSL4"]', "", [SHAPE]),
        ('ignore = ["hardcoded-device"]', "", [SHAPE]),
        ('select = ["TSL101"]', "", [SHAPE]),
        ("select = []", "", []),
        ('select = ["TSL401"]\nignore = ["TSL4"]', "", [DEVICE]),
        ('select = ["TSL4"]\nignore = ["TSL4"]', "", []),
        ('select = ["TSL1"]\nextend-select = ["TSL4"]', "", [SHAPE, DEVICE]),
        ('ignore = ["TSL401"]', "--select TSL4", [DEVICE]),
        ('ignore = ["TSL401"]', "--extend-select TSL4", [SHAPE, DEVICE]),
        ('ignore = ["TSL401"]', "--ignore TSL1", []),
        ('ignore = ["ALL"]', "--isolated", [SHAPE, DEVICE]),
        ("", "--ignore TSL1,TSL2 --ignore TSL4", []),
        ('per-file-ignores = { "n*.py" = ["TSL1"] }', "", [DEVICE]),
        ('per-file-ignores = { "!net.py" = ["TSL1"] }', "", [SHAPE, DEVICE]),
        ('per-file-ignores = { "!other.py" = ["TSL1"] }', "", [DEVICE]),
        ("fixed-shapes = true", "", [DEVICE]),
        ("fixed-shapes = true", "--no-fixed-shapes", [SHAPE, DEVICE]),
        ("", "--fixed-device", [SHAPE]),
    ],
)
def test_settings_and_flags_choose_the_findings(folder, settings, flags, expected):
    folder.model(body=BOTH)
    folder.write("tslint.toml", settings)
    assert folder.found(*flags.split()) == expected


def test_select_does_not_hide_a_file_that_was_not_read(folder):
    folder.write("broken.py", "def (")
    assert folder.found("--select", "TSL4") == ["broken.py:1 TSL001"]
    assert folder.found("--ignore", "TSL001") == []


def test_tslint_toml_wins_over_pyproject(folder):
    folder.model(body=BOTH)
    folder.write("pyproject.toml", '[tool.tslint]\nignore = ["TSL1"]')
    assert folder.found() == [DEVICE]
    folder.write("tslint.toml", 'ignore = ["TSL4"]')
    assert folder.found() == [SHAPE]
    assert folder.found("--config", "pyproject.toml") == [DEVICE]


def test_each_file_follows_its_nearest_settings(folder):
    folder.write("tslint.toml", 'ignore = ["TSL1"]')
    folder.write("own/tslint.toml", 'ignore = ["TSL4"]')
    folder.write("other/pyproject.toml", "[project\nnot even TOML")
    files = [str(folder.model(f"{name}/net.py", BOTH)) for name in ("other", "own")]
    assert folder.found() == folder.found(*files) == [f"other/{DEVICE}", f"own/{SHAPE}"]


def test_a_path_elsewhere_follows_its_own_project_or_else_this_one(folder):
    folder.write("tslint.toml", 'ignore = ["TSL1"]')
    file = folder.model("../elsewhere/net.py", BOTH).resolve()
    assert folder.found(str(file)) == [f"{file.as_posix()}:8 TSL401"]
    folder.write("../elsewhere/tslint.toml", 'ignore = ["TSL4"]')
    assert folder.found(str(file)) == [f"{file.as_posix()}:7 TSL101"]


def test_paths_are_relative_to_the_settings_file(folder, monkeypatch):
    folder.write(
        "[v1]/tslint.toml", 'exclude = ["src/gen"]\nper-file-ignores = { "src/old/*" = ["TSL4"] }'
    )
    for name in ("gen/a.py", "old/deep/b.py", "new/c.py"):
        folder.model(f"[v1]/src/{name}")
    monkeypatch.chdir("[v1]/src")
    assert folder.flagged() == ["new/c.py"]


@pytest.mark.parametrize("name", ["tslint.toml", "pyproject.toml"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "utf-16-le"),
        (b"", "cp1252"),
    ],
)
def test_settings_load_however_an_editor_saved_them(folder, name, line_end, mark, encoding):
    heading = "[tool.tslint]\n" * (name == "pyproject.toml")
    text = f'{heading}# modèles\nexclude = ["café.py"]\n'.replace("\n", line_end)
    folder.write(name, mark + text.encode(encoding))
    folder.write("café.py", "def (")
    assert folder.run().code == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("fixed_shapes = true", "unknown key `fixed_shapes`; did you mean `fixed-shapes`?"),
        ('targets = ["trace"]', "did you mean `target`?"),
        ("dynamic = true", "unknown key `dynamic`"),
        ('target = ["onxx"]', "did you mean `onnx`?"),
        ("target = []", "no target"),
        ('ignore = ["size-to-pyton"]', "did you mean `size-to-python`?"),
        ('per-file-ignores = { a = ["TSL99"] }', "unknown rule `TSL99`"),
        ("ignore = [101]", "`ignore`: expected some text"),
        ('fixed-device = "yes"', "expected true or false, not 'yes'"),
        ("jobs = true", "expected a whole number"),
        ("timeout = nan", "seconds above 0"),
        ("torch-version = 1.10", "a version in quotes"),
        ('[models]\nmodel = "a.py:A"', "two pairs of brackets"),
        ('[[models]]\ninputs = ["float32[1]"]', "`model` is missing"),
        ('[[models]]\nmodel = "a.py:A"\ninput = []', "entry 1: unknown key `input`; did you"),
        ('[[models]]\nmodel = "a.py:A"\ndims = { n = { min = 9, max = 2 } }', "above `max`"),
        ("jobs = 1\n[[tool.tslint.models]]", "put every key at the top"),
        ("ignore = [\n", "is not valid TOML"),
        ("jobs =\xa02", r"(at line 1, column 7) in 'jobs =\xa02'"),
    ],
)
def test_bad_settings_name_the_file_and_the_cause(folder, settings, message):
    folder.write("tslint.toml", settings)
    outcome = folder.run()
    assert (outcome.code, outcome.out) == (2, "")
    assert outcome.err.startswith("tslint: error: tslint.toml: ")
    assert message in outcome.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("missing.py", "missing.py: no such file"),
        ("--selct TSL1", "did you mean `--select`?"),
        ("--select TSL99", "unknown rule"),
        ("--select=", "the list is empty"),
        ("--jobs 0", "`--jobs`: expected a whole number of at least 1"),
        ("--device tpu", "expected cpu, cuda"),
        ("--output-format xml", "invalid choice"),
        ("--model a.py:A", "add --dynamic"),
        ("--input float32[3]", "add --dynamic"),
        ("--run export.py", "add --dynamic"),
        ("--dynamic --examples a.py:f", "name that with --model"),
        ("--config missing.toml", "missing.toml: cannot be read"),
        ("--statistics --output-format sarif", "--statistics needs"),
        ("--output-file net.py", "would overwrite"),
        ("--output-file pyproject.toml", "would overwrite"),
        ("--output-file .", "cannot write"),
        ("--explain TSL999", "unknown rule"),
    ],
)
def test_bad_usage_exits_with_2(folder, flags, message):
    outcome = folder.run("--exit-zero", *flags.split())
    assert outcome.code == 2
    assert message in outcome.err


def test_the_python_api_takes_the_settings_as_keywords(folder):
    file = folder.model(body=BOTH)
    report = tslint.lint(file, fixed_shapes=True, target="trace")
    assert isinstance(report, tslint.Report)
    assert [each.code for each in report.findings if each.fails_run] == ["TSL401"]
    assert tslint.lint([]).files == 0
    with pytest.raises(tslint.UsageError, match="did you mean `select`"):
        tslint.lint(selct=["TSL1"])
    assert all(getattr(tslint, name) for name in tslint.__all__)


def test_choices_that_check_nothing_are_pointed_out(folder):
    folder.model()
    assert "no selected rule holds for trace" in folder.run("--select", "TSL801").out
    folder.write("tslint.toml", 'entry-points = ["encdoe", "forward"]')
    assert folder.run().out.count("nothing defines the entry point") == 1
    folder.write("tslint.toml", 'entry-points = ["Net.encode"]')
    assert "the bare name of a method" in folder.run().err


@pytest.mark.parametrize(
    "table", ["tool.ts-lint", "tool.ts_lint", "tool.TSLint", "tool.tslnt", "tools.tslint", "tslint"]
)
def test_a_misspelt_table_is_not_passed_over(folder, table):
    folder.write("pyproject.toml", f'[{table}]\ntarget = ["onnx"]')
    outcome = folder.run()
    assert outcome.code == 2
    assert f"pyproject.toml: [{table}] is not read; did you mean [tool.tslint]?" in outcome.err


def test_the_tables_of_other_tools_are_left_alone(folder):
    tables = ("tool.pylint", "tool.eslint", "tool.tslint-plugin", "tool.poe.tasks.tslint")
    folder.write("pyproject.toml", "\n".join(f"[{table}]" for table in tables))
    assert folder.run().code == 0
