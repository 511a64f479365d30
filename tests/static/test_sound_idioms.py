"""Code that only looks like a fault, each beside its faulty twin."""

import pytest


@pytest.mark.parametrize("size", ["abs(z)", "pow(abs(z), 2)", "sum(map(abs, (z, z)))", "z.real"])
def test_the_size_of_a_complex_tensor_is_real(forward, size):
    forward(f"z = torch.fft.fft(x)\nreturn ({size}).repeat(1, 2)", "--target=onnx")


def test_a_complex_tensor_stays_complex(folder):
    folder.model(body="z = torch.fft.fft(x)\nreturn abs(z.repeat(1, 2))")
    (finding,) = folder.json("--target=onnx")["findings"]
    assert "complex" in finding["message"]


@pytest.mark.parametrize("last", ["None", "None, None", "'no such task'", "-1"])
@pytest.mark.parametrize(
    "tasks",
    [
        "if self.task == 'a':\n    return x\nif self.task == 'b':\n    return y",
        "match self.task:\n    case 'a':\n        return x",
        "for name in self.tasks:\n    if name == self.task:\n        return x",
    ],
)
def test_a_last_return_after_every_task_is_no_output(forward, tasks, last):
    forward(f"{tasks}\nreturn {last}")


@pytest.mark.parametrize(
    "body",
    [
        "if self.off:\n    return x\nreturn None  # TSL601",
        "if self.task == 'a':\n    return x\nreturn y, None  # TSL601",
    ],
)
def test_a_none_that_a_real_configuration_returns_is_reported(forward, body):
    forward(body)


def test_onnx_refuses_only_the_strides_of_an_input(forward):
    body = "a = x * (x + 1).stride(0)\nreturn a * y.stride(0)  # TSL107"
    forward(body, "--target=onnx")
