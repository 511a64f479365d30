"""The names of a model's files, and what else lies beside them, do not change its verdict."""

import pytest

SOUND, FAULTY = "return x.relu()", "return x * 2 if x.shape[1] > 40 else x"


def checked(folder, model, *flags):
    flags = ("--dynamic", f"--model={model}:Net", "--input=float32[2,n]", *flags)
    report = folder.json(*flags)
    failing = [each["code"] for each in report["findings"] if each["severity"] != "note"]
    return {model["verdict"] for model in report["models"]}, failing


@pytest.mark.parametrize(
    "name", ["3d.py", "net copy.py", "lambda.py", "modèle.py", "pkg/2-stage.py", "pkg/v1.5/net.py"]
)
def test_a_file_whose_name_is_no_identifier_is_ready(folder, name):
    folder.write("pkg/__init__.py")
    folder.write("pkg/v1.5/__init__.py")
    folder.model(name, SOUND)
    assert checked(folder, name, "--target=trace,script", "--probes=2") == ({"ready"}, [])


def test_such_a_file_is_ready_when_named_as_a_module(folder):
    folder.model("3d.py", SOUND)
    assert checked(folder, "3d", "--probes=2") == ({"ready"}, [])


@pytest.mark.parametrize("name", ["lib/torch/nn/net.py", "lib/torch/functional.py"])
def test_a_folder_named_torch_hides_no_fault(folder, name):
    folder.write("lib/torch/__init__.py")
    folder.model(name, FAULTY)
    assert checked(folder, name) == ({"faulty"}, ["TSL201"])


def test_an_unreadable_file_outside_the_named_model_is_only_counted(folder):
    folder.model(body=SOUND)
    folder.write("old.py", "print 'hello'\n")
    folder.write("demo.ipynb", "{")

    assert checked(folder, "net.py", "--probes=2") == ({"ready"}, [])
    assert folder.run("--dynamic", "--probes=2").code == 1
