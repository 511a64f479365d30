"""The Python function behind an operator that `torch.library.custom_op` made."""

import re
from typing import Any, NamedTuple

import torch

_CALLING_THE_BODY = """\
def {name}(same, *args, **kwargs):
    return torch._library.custom_ops.OPDEFS["{operator}"]._init_fn(*args, **kwargs)"""


class Body(NamedTuple):
    name: str
    definition: str
    """The source of a function of that name, which takes an unused argument and then the call's."""


def python_body(function: Any) -> Body | None:
    packet = getattr(function, "overloadpacket", function)
    operator = getattr(packet, "_qualified_op_name", "")
    if operator not in torch._library.custom_ops.OPDEFS:
        return None
    name = "_" + re.sub(r"\W+", "_", operator)
    return Body(name, _CALLING_THE_BODY.format(name=name, operator=operator))
