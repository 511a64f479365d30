import pytest


@pytest.mark.parametrize(
    "body",
    [
        "return x.cuda()  # tslint: ignore[TSL401] only ever on a GPU",
        "return x.cuda()  #tslint:ignore[ TSL4 ]",
        "return x.cuda()  # type: ignore[misc]  # tslint: ignore[hardcoded-device]",
        "return x.cuda()  # tslint: ignore",
        "return x.cuda()  # noqa: E501, TSL401",
        "return (  # tslint: ignore[TSL401]\n    x.cuda()\n)",
        "return (\n    x.cuda()\n    # tslint: ignore[TSL401]\n)",
        "return x.cuda() + \\\n    1  # tslint: ignore[TSL401]",
        "return x.cuda()\n# tslint: ignore-file[TSL401]",
    ],
)
def test_a_comment_hides_its_statements_finding(folder, body):
    folder.model(body=body)
    report = folder.json()
    assert report["findings"] == []
    assert report["summary"]["suppressed"] == 1


@pytest.mark.parametrize(
    "body",
    [
        "return x.cuda()  # noqa",
        "return x.cuda()  # noqa: E501 unlike TSL401",
        "return x.cuda()  # tslint: ignore[TSL101]",
        "return x.cuda()  # tslint: ignore TSL101",
        "return x.cuda()  # tslint: ignore[]",
        "return x.cuda()  # tslint: ignored",
        "return x.cuda().to(name='# tslint: ignore[TSL401]')",
        "x = x.cuda()\nreturn x  # tslint: ignore[TSL401]",
        "x = x.cuda()\n'''\n# tslint: ignore-file[TSL401]\n'''\nreturn x",
    ],
)
def test_other_comments_hide_nothing(folder, body):
    folder.model(body=body)
    assert "net.py:7 TSL401" in folder.found()


def test_a_comment_on_a_header_does_not_cover_the_block(folder):
    folder.model(body="if x.shape[2] > 4:  # tslint: ignore\n    x = x.cuda()\nreturn x")
    assert folder.found() == ["net.py:8 TSL401"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return x.flatten(1)  # tslint: ignore[TSL101]", "no `TSL101` finding"),
        ("return x.view(x.shape[0], -1)  # noqa: TSL101", "no `TSL101` finding"),
        ("return x.cuda()  # tslint: ignore[TSL401, TSL201]", "no `TSL201` finding"),
        ("return x + 1  # tslint: ignore[TSL3]", "no `TSL3` finding"),
        ("return x + 1  # tslint: ignore", "hides nothing"),
        ("return x  # tslint: ignore[size-to-pyton]", "did you mean `size-to-python`?"),
        ("# tslint: ignore[TSL401]\nreturn x", "not on a line of any statement"),
        ("# tslint: ignore-file[TSL401]\nreturn x", "in its file"),
    ],
)
def test_an_idle_comment_is_reported(folder, body, message):
    folder.model(body=body)
    [finding] = folder.json()["findings"]
    assert (finding["code"], finding["line"]) == ("TSL003", 7)
    assert message in finding["message"]


@pytest.mark.parametrize(
    ("comment", "flags"),
    [
        ("ignore[TSL101]", "--ignore TSL1"),
        ("ignore[TSL101]", "--ignore TSL003"),
        ("ignore[TSL101, TSL003]", ""),
        ("ignore[TSL701]", ""),
        ("ignore[TSL306]", ""),
        ("ignore[TSL606]", ""),
    ],
)
def test_a_comment_for_a_rule_that_did_not_run_is_not_idle(folder, comment, flags):
    folder.model(body=f"return x + 1  # tslint: {comment}")
    assert folder.found(*flags.split()) == []


def test_a_comment_for_a_fault_that_only_a_run_finds(folder):
    hidden = "n = int(eval('x.shape[2]'))  # tslint: ignore[TSL101]\nreturn x / n"
    folder.model("net.py", hidden)
    folder.model("idle.py", "return x * int('2')  # tslint: ignore[TSL101]")
    entry = '[[models]]\nmodel = "{}.py:Net"\ninputs = ["float32[1,2,length]"]\n'
    folder.write("tslint.toml", entry.format("net") + entry.format("idle"))
    assert folder.found() == []
    report = folder.json("--dynamic", "--jobs", "1")
    assert [(f["path"], f["code"]) for f in report["findings"]] == [("idle.py", "TSL003")]
    assert [model["verdict"] for model in report["models"]] == ["faulty", "ready"]
    assert report["summary"]["suppressed"] == 1


def test_cpp_comments(folder):
    pytest.importorskip("tree_sitter_cpp")
    code = """\
        torch::Tensor make() {
          std::vector<float> data(4);
          return torch::from_blob(data.data(),
                                  {4});%s
        }
        """
    folder.write("a.cpp", code % "")
    folder.write("b.cpp", code % "  // tslint: ignore[TSL921]")
    assert folder.found() == ["a.cpp:3 TSL921"]


@pytest.mark.parametrize("comment", ["disable=TSL401", "ignore-next-line"])
def test_another_linters_syntax_is_pointed_out(folder, comment):
    folder.model(body=f"return x.cuda()  # tslint: {comment}")
    assert folder.found() == ["net.py:7 TSL401", "net.py:7 TSL003"]
