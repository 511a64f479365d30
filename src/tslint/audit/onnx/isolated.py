"""Audits a file in a new interpreter, since a damaged graph can crash onnx's native code."""

import os
import pickle
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from tslint.catalogue.deploy import UNLOADABLE_ONNX
from tslint.core.finding import Finding
from tslint.core.report import Report
from tslint.locate import whole_file

_BOOT = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import main; main()"


def audit(path: Path, timeout: float) -> Report:
    if not find_spec("onnx"):
        return Report(errors=(f"auditing {path.name} needs `pip install onnx onnxruntime`",))
    command = [sys.executable, "-c", _BOOT, str(path), *sys.path]
    # NumPy would start a thread for each core, and no array here is large.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    try:
        done = subprocess.run(command, capture_output=True, timeout=timeout, env=environment)
    except subprocess.TimeoutExpired:
        return Report(errors=(f"auditing {path.name} took over {timeout:g} s; raise --timeout",))
    if done.returncode == 0:
        report: Report = pickle.loads(done.stdout)
        return report
    if done.returncode == 1:  # A Python error, where a crash has a signal or a status of its own.
        said = done.stderr.decode(errors="replace").strip()
        if os.environ.get("TSLINT_TRACEBACK"):
            print(said, file=sys.stderr)
        return Report(errors=(f"{path.name} could not be audited: {said.splitlines()[-1]}",))
    message = f"{path.name} crashes onnx or ONNX Runtime while its graph is loaded"
    advice = "export it again, and do not load it unless you trust its source"
    return Report((Finding.of(UNLOADABLE_ONNX, whole_file(path), message, ("onnx",), help=advice),))


class _NarrowDtypes(ModuleType):
    """Stands in for `ml_dtypes`, which takes longer to import than all the rest of an audit.

    onnx names its types at import. The audit needs only their widths, as it reads no weight.
    """

    def __getattr__(self, name: str) -> str:
        if name.startswith("_"):
            raise AttributeError(name)
        return "V2" if name == "bfloat16" else "V1"


def main() -> None:
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # The libraries print.
        sys.modules["ml_dtypes"] = _NarrowDtypes("ml_dtypes")
        from tslint.audit.onnx.findings import audit_here

        pickle.dump(audit_here(Path(sys.argv[1])), answer)
    os._exit(0)  # Unloading them takes longer than the audit.
