import random
import subprocess

from tslint.core.source import decode_source
from tslint.fix.engine import Change
from tslint.fix.saving import patch

LINES = ["class A:", "class B:", "def f():", "def g():", "    pass", "    x = 1", "", "# é\r"]


def test_git_applies_the_patch_for_any_edit(tmp_path):
    chance, patches, wanted = random.Random(0), [], {}
    for number in range(200):
        old = chance.choices(LINES, k=chance.randrange(30))
        new = list(old)
        for _ in range(chance.randrange(1, 4)):
            at = chance.randrange(len(new) + 1)
            new[at : at + chance.randrange(3)] = chance.choices(LINES, k=chance.randrange(3))
        file = tmp_path / f"{number}.py"
        before, after = ("\n".join(lines).encode() for lines in (old, new))
        if before != after:
            file.write_bytes(before)
            wanted[file] = after
            change = Change(decode_source(file, before), decode_source(file, after))
            patches.append(patch(change, file.name))
    command = ["git", "-c", "core.autocrlf=false", "apply", "--whitespace=nowarn"]
    subprocess.run(command, input=b"".join(patches), cwd=tmp_path, check=True)
    assert {file: file.read_bytes() for file in wanted} == wanted
