"""Which sizes vary, and how values travel through a function."""

import pytest

FAULTY = {
    "padded length": """
        pad = math.ceil(x.shape[1] / 8) * 8 - x.shape[1]  # TSL101
        return F.pad(x, (0, 0, 0, pad))
    """,
    "tokens with a slice of a table": """
        t = self.conv(x).flatten(2).transpose(1, 2)
        t = t + self.table[:, : t.shape[1]]
        return t / int(t.shape[1] ** 0.5)  # TSL101
    """,
    "unpacking": "b, c, h, w = self.conv(x).shape\nreturn x / float(h * w)  # TSL101",
    "star unpacking": "*_, h, w = x.shape\nreturn x[..., : int(h / 2)]  # TSL101",
    "rest of a shape": "b, c, *rest = x.shape\nreturn x / np.prod(rest)  # TSL102",
    "length that attention sums over": (
        "b, t, c = x.shape\nq = self.fc(x)\n"
        "return (q @ q.transpose(1, 2) / math.sqrt(t)).softmax(-1) @ q  # TSL101"
    ),
    "dict": "s = {'rows': x.size(2)}\nreturn x / math.sqrt(s['rows'])  # TSL101",
    "list built in a loop": """
        sides = []
        for side in x.shape[2:]:
            sides.append(side * 0.5)
        return F.interpolate(x, size=[int(s) for s in sides])  # TSL101
    """,
    "map": "h, w = map(int, x.shape[-2:])  # TSL101\nreturn x.view(-1, h * w)",
    "lambda": "half = lambda n: int(n / 2)  # TSL101\nreturn x[:, :, : half(x.size(2))]",
    "closure": """
        n = x.size(0)
        def scale(t):
            return t / float(n)  # TSL101
        return scale(x)
    """,
    "walrus": "if (n := x.size(-2)) > 8:  # TSL201\n    x = x[..., :8, :]\nreturn x / n",
    "tokens": "t = self.fc(self.embed(x))\nreturn t * math.log(t.shape[1])  # TSL101",
    "time after a transpose": """
        t = self.conv1d(x).transpose(1, 2)
        return sum(t[:, i] for i in range(t.size(1)))  # TSL202
    """,
    "length of a signal": "s = self.conv1d(x)\nreturn s / float(s.size(-1))  # TSL101",
    "flattened space": "t = self.conv(x).flatten(2)\nreturn t / int(t.shape[-1])  # TSL101",
    "inferred axis": """
        b, c, h, w = self.conv(x).shape
        t = x.view(b, c, -1)
        return t / math.sqrt(t.size(2))  # TSL101
    """,
    "selected rows": """
        kept = x[y > 0.5]
        if kept.size(0) == 0:  # TSL201
            return x[:1]
        return kept
    """,
    "length of a selection": "kept = torch.nonzero(x > 0)\nreturn x / len(kept)  # TSL101",
    "one test in two steps": """
        h, w = x.shape[-2:]
        odd = h % 2 == 1 or w % 2 == 1
        if odd:  # TSL201
            x = F.pad(x, (0, 1, 0, 1))
        return x
    """,
    "test for a batch of one": "if x.size(0) == 1:  # TSL201\n    return x\nreturn x - x.mean(0)",
    "membership": "return x * 2 if x.size(-2) in (8, 16) else x  # TSL201",
    "any": "if any(n % 2 for n in x.shape[2:]):  # TSL201\n    x = x * 2\nreturn x",
    "causal flag": """
        causal = x.size(-2) > 1 and self.option
        return F.scaled_dot_product_attention(x, x, x, is_causal=causal)  # TSL201
    """,
    "enumerate": """
        rows = [row * i for i, row in enumerate(self.fc(x))]  # TSL202
        return torch.stack(rows)
    """,
    "early exit": """
        for _ in range(4):
            x = self.fc(x)
            if x.abs().max() < 0.1:  # TSL303
                break
        return x
    """,
    "loop-carried value": """
        last = None
        for _ in range(3):
            if last is not None:
                x = x / float(x.size(0))  # TSL101
            last = x
        return x
    """,
    "audio layout": "b, c, t = x.shape\nreturn x if t % 3 else -x  # TSL201",
    "comparison in Python": "same = x.equal(y)  # TSL303\nreturn x if same else y",
    "either legacy type": """
        kind = torch.cuda.FloatTensor if x.is_cuda else torch.FloatTensor
        return x.type(kind)  # TSL401
    """,
    "generator": "return x * np.random.default_rng().normal()  # TSL503",
    "resizing layer": """
        grow = nn.Upsample(scale_factor=x.size(3) / 4)  # TSL105
        return grow(y)
    """,
    "negation": "if not (x > 0).all():  # TSL303\n    x = x.abs()\nreturn x",
    "tensor as a bound": "return sum(x * i for i in range(y.max()))  # TSL202",
    "size through a module": """
        pool = nn.AvgPool2d(x.size(2))
        return pool(x)  # TSL104
    """,
    "aliased size": """
        n = x.size(1)
        m = n
        m += 2  # TSL108
        return x.new_ones(m).sum() / n
    """,
    "counter": "self.count = self.count + 1  # TSL501\nreturn x * self.count",
    "running mean": """
        if self.cache is None:
            self.cache = x.mean()
        else:
            self.cache = 0.9 * self.cache + 0.1 * x.mean()  # TSL501
        return x - self.cache
    """,
    "lazily started state": """
        if self.cache is None:
            self.cache = torch.zeros_like(x)
        out = x + self.cache
        self.cache = out  # TSL501
        return out
    """,
    "history": "self.history.append(x)  # TSL501\nreturn torch.stack(self.history).mean(0)",
    "cache with an early return": """
        if self.cache is not None and self.cache.size(3) == x.size(3):  # TSL502
            return x + self.cache
        self.cache = torch.ones_like(x).cumsum(2)
        return x + self.cache
    """,
    "clock": "return x * (time.time() % 1)  # TSL503",
    "numpy randomness": "return x if np.random.rand() < 0.5 else -x  # TSL503",
    "moved only when needed": """
        ones = torch.ones(8)
        if x.is_cuda:
            ones = ones.cuda()  # TSL401
        return x + ones
    """,
    "default made on the spot": """
        if self.option:
            y = torch.ones(x.size(0), 8)  # TSL402
        return self.fc(x) * y
    """,
    "positions": "return self.embed(torch.arange(x.size(1))) + x  # TSL402",
    "setting as data": "return x - torch.tensor(self.option).view(1, 3, 1, 1)  # TSL402",
    "mask": "return x.masked_fill(torch.ones(8, 8).triu(1).bool(), 0)  # TSL402",
    "device of the weights": "return x + torch.eye(8, device=self.fc.weight.device)  # TSL403",
    "like another tensor": "return x + self.table.to(x)  # TSL403",
    "legacy type": "return x.type(torch.cuda.FloatTensor)  # TSL401",
    "legacy constructor": "return x + torch.cuda.FloatTensor(8).zero_()  # TSL401",
    "numbered device": "return self.fc(x.to(0))  # TSL401",
    "result on the cpu": "return self.fc(x).cpu()  # TSL401",
    "no initial state": "return self.rnn(x)[0]  # TSL404",
    "broadcast token": """
        b, n, c = x.shape
        out = x.clone()
        out[:, 0] = self.weight[0]  # TSL110
        return out
    """,
}

SOUND = {
    "the best two": "v, i = (x @ y.transpose(-1, -2)).topk(2, dim=-1)\nreturn i.unbind(2)",
    "tokens that a table fixes": """
        t = self.conv(x).flatten(2).transpose(1, 2) + self.table
        return t / int(t.shape[1] ** 0.5)
    """,
    "padded channels": "return F.pad(x, (0, 0, 0, 0, 0, 8 - int(x.shape[1]) - x.shape[1]))",
    "channels": "t = self.conv(x)\nreturn t[:, : int(t.size(1) / 2)]",
    "channels of the input": "c = int(x.shape[1])\nreturn self.conv(x) / c",
    "loop over channels": "t = self.conv(x)\nreturn sum(t[:, i] for i in range(t.shape[1]))",
    "width": "t = self.fc(x)\nreturn t / math.sqrt(t.shape[-1])",
    "width of a product": "return x @ y.transpose(-2, -1) / math.sqrt(x.size(-1))",
    "width in an einsum": "return torch.einsum('bid,bjd->bij', x, y) / math.sqrt(x.shape[-1])",
    "heads": """
        b, n, c = x.shape
        q = self.fc(x).view(b, n, 2, -1).transpose(1, 2)
        return q * float(q.size(-1)) + len(q[0])
    """,
    "pooled": "t = F.adaptive_avg_pool2d(x, 4)\nreturn t / float(t.size(2))",
    "resized": "t = F.interpolate(x, size=(8, 8))\nreturn F.avg_pool2d(t, t.size(3))",
    "flat features": "t = self.fc(x.flatten(1))\nreturn t / math.sqrt(t.size(1))",
    "weights": "return x * float(self.weight.size(0)) * self.weight.mean().item()",
    "buffer": "return x + self.table[:, : x.size(1)] * len(self.table)",
    "asserted size": "h = x.shape[2]\nassert h == 32\nreturn x / float(h)",
    "grey input": "if x.shape[1] == 1:\n    x = x.repeat(1, 3, 1, 1)\nreturn x",
    "labels or one-hot rows": """
        rows = y.softmax(0).flip(0)
        return x.sum(1) if x.shape[1] != self.option(rows).shape[1] else x
    """,
    "rank": "if len(x.shape) == 3 or x.ndim == 2:\n    x = x[None]\nreturn x",
    "grid normalisation": "return x / max(x.size(3) - 1, 1)",
    "scale of a width": "b, n, c = x.shape\nreturn x / math.sqrt(c)",
    "width of an unseen layer": "b, n, c = x.shape\nreturn self.option(x) / int(c)",
    "seeded generator": "return x * np.random.default_rng(0).normal()",
    "depthwise": "return F.conv2d(x, y, groups=x.shape[1])",
    "array input": "if isinstance(x, np.ndarray):\n    x = np.tanh(x.T)\nreturn x.relu()",
    "bounds of a draw": "return x * torch.empty(1).uniform_(self.table[0], 2).type_as(x)",
    "width that a layer takes": """
        b, c, t, f = self.conv(x).shape
        return self.fc(x.transpose(1, 2).reshape(b, t, int(c * f)))
    """,
    "empty input": "if x.numel() == 0 or not x.size(0):\n    return x\nreturn x * 2",
    "same axis": "t = x.relu()\nreturn t if t.shape[2] == x.shape[2] else -t",
    "reassigned": "n = x.size(0)\nx = x / n\nn = 3\nreturn x * int(n)",
    "list of inputs": "return sum(self.conv(level).mean() for level in x) / len(x)",
    "fixed split": "a, b = self.fc(x).split(4, dim=-1)\nreturn a * b",
    "split of channels": "return sum(self.conv(x).split(2, dim=1))",
    "unpacked coordinates": "u, v = x.unbind(-1)\nreturn u * v",
    "stacked heads": "return sum(t for t in torch.stack([x, y]))",
    "tuple kernel": "return F.avg_pool2d(x, x.shape[2:]) + F.max_pool2d(x, (x.size(2), 1))",
    "updates in two branches": """
        n = x.size(2) // 2
        if self.option:
            n *= 2
        else:
            n //= 2
        return x[:, :, :n]
    """,
    "a shape is no array": """
        sides = x.shape[2:]
        return x / (np.prod(sides) if isinstance(sides, np.ndarray) else math.prod(sides))
    """,
    "update with no alias": "n = x.size(1)\nn += 2\nreturn x / n",
    "flag that is off": "return x.cuda() if self.off else x",
    "training only": "if self.training and random.random() < 0.1:\n    return x\nreturn -x",
    "training second": "if x.size(0) > 1 and self.training:\n    return x\nreturn -x",
    "draw, then flag": "if random.random() < 0.1 and self.training:\n    return x\nreturn -x",
    "eager only": "if not torch.jit.is_tracing():\n    x = x / x.max().item()\nreturn x",
    "checked": "if x.isnan().any():\n    raise ValueError(int(x.size(0)))\nreturn x",
    "checked in else": "if x.size(2) > 4:\n    x = -x\nelse:\n    raise ValueError\nreturn x",
    "logged": "n = len(x.relu())\nlogging.info('%d %f', n, x.max().item())\nreturn x",
    "warned": "if x.size(2) > 512:\n    warnings.warn('large')\nreturn x",
    "timed": "start = time.time()\nx = -x\nself.took = time.time() - start\nreturn x",
    "unused": "n = int(x.size(0))\nreturn x",
    "stashed": "self.last = x.detach().cpu()\nreturn x",
    "stashed number": "self.peak = x.max().item()\nreturn x",
    "stashed array": "self.history.append(x.detach().cpu().numpy())\nreturn x",
    "counted only": "self.count += 1\nreturn x",
    "written first": "self.cache = x.relu()\nreturn self.cache + x",
    "cold cache": "if self.cache is None:\n    self.cache = -self.weight\nreturn x @ self.cache",
    "scalar": "return torch.maximum(x, torch.tensor(0.0)) + torch.zeros(())",
    "follows by type": "return x + torch.linspace(0, 1, x.size(3)).type_as(x)",
    "index": "return x[:, torch.arange(4)][torch.arange(x.size(0))]",
    "copied in": "out = x.new_zeros(8)\nout[:] = torch.ones(8)\nreturn out",
    "dtype": "return x.to(y.dtype).to(torch.float16).to(dtype=x.dtype).type(y.dtype)",
    "lengths": "return nn.utils.rnn.pack_padded_sequence(x, y.cpu()).data",
    "initial state": "return self.rnn(x, x.new_zeros(1, x.size(0), 8))[0]",
    "equal assignment": "out = x.clone()\nout[:, 0] = x[:, 1]\nreturn out",
    "setting's methods": "return x * self.option.item() + self.option.cuda().size()",
}


@pytest.mark.parametrize("body", FAULTY.values(), ids=FAULTY)
def test_faults_are_found(forward, body):
    forward(body)


@pytest.mark.parametrize("body", SOUND.values(), ids=SOUND)
def test_sound_code_is_quiet(forward, body):
    assert "TSL" not in body
    forward(body)


@pytest.mark.parametrize("guard", ["torch.jit.is_scripting()", "torch.onnx.is_in_onnx_export()"])
def test_other_exporters_guards_do_not_protect_a_trace(forward, guard):
    forward(f"if not {guard}:\n    x = x / x.max().item()  # TSL301\nreturn x")


def test_constant_scale_factor_is_flagged_only_for_old_torch(forward):
    forward("return F.interpolate(x, scale_factor=2)")
    forward("return F.interpolate(x, scale_factor=2)  # TSL106", "--torch-version", "1.0")


def test_tensor_arithmetic_on_a_size_gives_a_size(folder):
    folder.model(
        body="b, c, h, w = x.shape\npad = torch.clamp(8 - h, min=0)\n"
        "rows = torch.nn.functional.pad(x, (0, 0, 0, pad.long())).size(2)\n"
        "return x if rows > 9 else -x"
    )
    (finding,) = folder.json()["findings"]
    assert finding["code"] == "TSL201"
    assert [note["message"] for note in finding["related"]] == ["the size is read here"]


GRID = """
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            {}

        def forward(self, x):
            grid = torch.arange(8.0){}
            return x + torch.cat([grid, self.pair.repeat(2)]){}
"""


@pytest.mark.parametrize(
    "parts",
    [
        ("self.pair = torch.ones(2)", "", ".type_as(x)"),
        ("self.pair = torch.ones(2)", "  # TSL402", ""),
        ("self.register_buffer('pair', torch.ones(2))", "  # TSL402", ".type_as(x)"),
        ("self.pair = nn.Parameter(torch.ones(2))", "  # TSL402", ".type_as(x)"),
    ],
    ids=["moved together", "never moved", "buffer", "parameter"],
)
def test_a_plain_tensor_attribute_stays_on_the_cpu(marked, parts):
    marked({"net.py": GRID.format(*parts)})


@pytest.mark.parametrize(
    "filling",
    [
        "if state is None: state = torch.zeros_like(x)",
        "state = torch.zeros_like(x) if state is None else state",
        "state = state if state is not None else torch.zeros_like(x)",
        "if state is None: return x, x",
    ],
)
def test_an_optional_argument_that_is_filled_in_is_not_none(marked, filling):
    source = f"""
    class Filled(nn.Module):
        def forward(self, x, state=None):
            {filling}
            return x, state

    class Passed(nn.Module):
        def forward(self, x, state=None):
            if state is not None:
                x = x + state
            return x, state  # TSL601
    """
    marked({"net.py": source})


def test_a_key_that_only_some_configurations_add_is_not_known_to_mix_a_dict(marked):
    source = """
    class Optional(nn.Module):
        def forward(self, x):
            out = {"scores": x.relu()}
            if self.options.auxiliary:
                out["more"] = [x, x]
            return out

    class Always(nn.Module):
        def forward(self, x):
            out = {"scores": x.relu()}
            out["more"] = [x, x]
            return out  # TSL601
    """
    marked({"net.py": source})


def test_the_way_for_other_inputs_than_a_tensor_is_not_exported(marked):
    source = """
    class Friendly(nn.Module):
        def forward(self, pictures):
            if isinstance(pictures, torch.Tensor):
                return pictures / int(pictures.shape[0])  # TSL101
            return torch.from_numpy(np.stack([p.cpu().numpy() for p in pictures])).cuda()

    class Guarded(nn.Module):
        def forward(self, pictures):
            if not torch.is_tensor(pictures):
                return torch.stack(pictures).cuda()
            return pictures

    class Wrapped(nn.Module):
        def forward(self, pictures):
            if not torch.is_tensor(pictures):
                pictures = torch.stack(pictures)
            return pictures.cuda()  # TSL401
    """
    marked({"net.py": source})


def test_the_length_of_a_row_is_the_next_axis(forward):
    forward("""
        places = torch.arange(len(x[0]))  # TSL101
        return self.embed(x), places.type_as(x)
    """)
    forward("return self.conv(x) / len(x[0])")


def test_sizes_read_through_data_matter_only_if_they_vary(forward):
    forward(
        """
        n, c, _, _ = x.data.size()
        x = x / c + x.data.size(1) + x.data.shape[1] + self.weight.data.size(0)
        return self.conv(x).view(x.data.size(0), -1)  # TSL304
    """,
        "--target",
        "trace,export",
    )
    forward("""
        n, c, _, _ = x.data.size()  # TSL304
        return self.conv(x).view(n, -1)
    """)


def test_an_attribute_that_is_assigned_to_itself_is_no_state(forward):
    forward("""
        self.option = self.option
        self.scale = self.scale.float()
        self.count = self.count + 1  # TSL501
        return self.fc(x) * self.option * self.scale * self.count
    """)
