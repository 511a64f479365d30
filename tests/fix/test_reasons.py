"""What `--fix` and `--diff` say about a finding that no rewrite cures."""

import pytest

COUNTED = "x = x.relu()\nreturn sum(x[i] for i in range(len(x)))"
TO_RANGE = "the number goes on to `range`, which may need a plain Python number"
ROLLED = "return torch.roll(x, x.size(1) // 2, 1)"


def no_fix_lines(text):
    return [line for line in text.splitlines() if line.startswith("No fix: ")]


def reasons(folder, *flags):
    findings = folder.json("--fix", *flags)["findings"]
    return {each["code"]: each["why_no_fix"] for each in findings}


@pytest.mark.parametrize(("flag", "stream"), [("--fix", "out"), ("--diff", "err")])
def test_a_blocked_rewrite_says_why(folder, flag, stream):
    folder.model(body=ROLLED)
    for _ in ("fresh", "from the cache"):
        outcome = folder.run(flag, "--target", "trace,onnx")
        assert no_fix_lines(getattr(outcome, stream)) == [
            "No fix: TSL104 at net.py:7:16: "
            "passing the shift as a tuple is not offered for the ONNX exporter"
        ]


def test_the_same_code_is_fixed_for_a_target_that_the_rewrite_serves(folder):
    folder.model(body=ROLLED)
    assert not no_fix_lines(folder.run("--fix").out)
    assert folder.found() == []


def test_a_plain_run_gives_no_reason(folder):
    folder.model(body=COUNTED)
    assert TO_RANGE not in folder.run().out
    assert TO_RANGE not in folder.run("--output-format", "json").out
    assert reasons(folder)["TSL101"] == TO_RANGE
    assert folder.json("--fix")["fixes"] == []


@pytest.mark.parametrize(
    ("target", "body", "code", "reason"),
    [
        ("trace", "return x * {4: 1.0, 8: 2.0}[int(x.size(1))]", "TSL101", "the number is a key"),
        ("trace", "return x * {4: 2.0}.get(int(x.size(1)), 1)", "TSL101", "the number is a key"),
        ("trace", "return x * {(4, 1): 2.0}[int(x.size(0)), 1]", "TSL101", "the number is a key"),
        ("trace", "return x.data.add_(1)", "TSL304", "`x` may be changed in place"),
        ("trace", "return x * 2, x.sum().item()", "TSL301", "may act differently on a tensor"),
        ("trace", "return x.detach().numpy().sum()", "TSL302", "no known steps in torch lead"),
        ("export", "return x[: int(x.max())]", "TSL301", "as the size is not offered for `torch.e"),
        ("export", "return x[: round(x.size(0) * 0.7)]", "TSL603", "a helper that rounds is not"),
        (
            "onnx",
            "return [x * i for i in range(x.size(0))]",
            "TSL202",
            "a scripted helper is not offered for the ONNX",
        ),
    ],
)
def test_the_reason_names_the_blocker(folder, target, body, code, reason):
    folder.model(body=body)
    assert reason in reasons(folder, "--target", target)[code]


@pytest.mark.parametrize(
    ("target", "body"),
    [
        ("trace", "import random\nreturn x * random.random()"),
        ("trace", "return x, None"),
        ("export", "return torch.distributions.Normal(x, 1)"),
    ],
)
def test_code_that_no_rewrite_matches_gets_no_reason(folder, target, body):
    folder.model(body=body)
    assert set(reasons(folder, "--target", target).values()) == {None}
    assert not no_fix_lines(folder.run("--fix", "--unsafe-fixes", "--target", target).out)


def test_a_suppressed_finding_is_not_named(folder):
    folder.model(body=f"{ROLLED}  # tslint: ignore[TSL104]")
    assert not no_fix_lines(folder.run("--diff", "--target", "onnx").err)


def test_the_place_is_in_the_file_as_the_command_leaves_it(folder):
    folder.model(body=f"x = x / x.shape[1:].numel()\n{ROLLED}")
    flags = ("--unsafe-fixes", "--target", "trace,onnx")
    [previewed] = no_fix_lines(folder.run("--diff", *flags).err)
    [fixed] = no_fix_lines(folder.run("--fix", *flags).out)
    assert "net.py:8:16" in previewed
    assert "net.py:10:16" in fixed  # After `import math`.


def test_diff_does_not_name_what_another_fix_cures(folder):
    folder.model(
        body="""
        x = x.relu()
        for _ in range(x.size(1)):
            x += x.repeat_interleave(len(x), 0).mean()
        return x
        """
    )
    assert "`repeat_interleave`" in reasons(folder)["TSL101"]
    outcome = folder.run("--diff", "--unsafe-fixes")
    assert "+@torch.jit.script_if_tracing" in outcome.out
    assert not no_fix_lines(outcome.err)
