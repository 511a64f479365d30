# Every target does its own set-up, in .venv or in a folder whose name starts so.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
ZOO := $(CURDIR)/.venv-zoo/bin
QUICK := tests/exporters/test_conformance.py tests/static tests/core tests/cli tests/output
TORCHES ?= .venv-torches
TORCH_VERSIONS ?= 2.1 2.5 2.8
MATRIX := tests/dynamic/test_torch_versions.py tests/dynamic/test_trace_idioms.py \
  tests/exporters/test_script.py tests/deploy/test_other_versions.py
SAMPLE := tests/running/test_fresh_install.py tests/exporters/test_conformance.py \
  tests/dynamic/test_torch_versions.py tests/fix/test_unscripting.py tests/docs \
  tests/static/test_removed_names.py tests/shipping/test_save.py tests/running/test_run.py
UV := uv==0.14.0
NEWEST_PIP := VIRTUAL_ENV=.venv-newest .venv-newest/bin/uv pip

.PHONY: demo quick test sample-2.16 newest runtimes corpus runtime-scores operators lint format scores oracle matrix zoo benchmarks gpu gpu-wheels picture clean

demo: .venv/.demo
	"$(BIN)/tslint" --exit-zero examples
	"$(BIN)/tslint" --exit-zero --dynamic --device cuda examples

# The static pass, the command and the output, and one model through each exporter.
quick: .venv/.ready
	OMP_NUM_THREADS=1 "$(BIN)/pytest" --quiet --numprocesses 2 --dist loadfile $(QUICK) $(ARGS)

test: .venv/.ready
	OMP_NUM_THREADS=1 "$(BIN)/pytest" --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

# The main job and each target, on the first torch with no public TorchScript. It needs Python 3.11.
sample-2.16: .venv-2.16/.ready
	OMP_NUM_THREADS=1 .venv-2.16/bin/pytest --numprocesses 2 -m "runtimes or not runtimes" $(SAMPLE) $(ARGS)

# Every test, on whatever torch and runtimes a fresh install gets today. `-m ""` leaves none out.
newest: .venv-newest/bin/uv
	$(NEWEST_PIP) install --quiet --upgrade --requirement requirements-test.txt
	$(NEWEST_PIP) install --quiet --upgrade executorch openvino $$($(NEWEST_PIP) freeze | grep ^torch==)
	.venv-newest/bin/python -c "import torch; print('torch', torch.__version__)"
	OMP_NUM_THREADS=1 .venv-newest/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile \
	  -m "" -rs $(ARGS)

# What `make test` leaves out for AOTInductor, ExecuTorch and OpenVINO. It needs a C++ compiler.
runtimes: .venv/.ready
	OMP_NUM_THREADS=1 "$(BIN)/pytest" -m runtimes $(ARGS)

# Every labelled case and form under each exporter, of which `make test` runs a sample.
corpus: .venv/.ready
	OMP_NUM_THREADS=1 "$(BIN)/pytest" --numprocesses auto --maxprocesses 4 -m "" \
	  tests/dynamic/test_labelled_cases.py tests/rules/test_onnx_forms.py $(ARGS)

lint: .venv/.ready
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy" --strict
	"$(BIN)/lint-imports"

format: .venv/.ready
	"$(BIN)/ruff" format
	"$(BIN)/ruff" check --fix

# The long runs: see benchmarks/README.md.
scores: .venv/.ready
	@for mode in static dynamic blind discover fix unsafe-fix; do \
	  printf '%s: ' $$mode; \
	  PATH="$(BIN):$$PATH" python -m benchmarks.score $$mode corpus/cases --quiet || exit; \
	done

runtime-scores: .venv/.ready
	mkdir -p build
	"$(BIN)/python" -m benchmarks.runtime_truth corpus/cases --output build/runtime-truth.json
	"$(BIN)/python" -m benchmarks.export_score corpus/cases --truth build/runtime-truth.json \
	  --target aoti,executorch,openvino

# Remakes the tables of operators, and then exports each replacement.
operators: .venv/.ready
	"$(BIN)/python" benchmarks/operators/measure.py $(ARGS)
	OMP_NUM_THREADS=1 "$(BIN)/pytest" -m "runtimes or not runtimes" tests/operators

oracle: .venv/.ready
	"$(BIN)/python" -m corpus.oracle corpus/cases

matrix: $(TORCH_VERSIONS:%=torch-%)

# One clean case is truly pinned on torch 2.1, as test_torch_versions.py shows.
torch-%: OLD = $(abspath $(TORCHES))/$*/bin
torch-%:
	test -x "$(OLD)/python" || micromamba create --quiet --yes --prefix "$(abspath $(TORCHES))/$*" \
	  --override-channels --channel conda-forge python=3.11 pip "numpy<2" "pytorch=$*=cpu_generic*"
	"$(OLD)/python" -m pip install --quiet --editable ".[dynamic,onnx]" pytest "numpy<2"
	"$(OLD)/python" -c "import torch; assert torch.__version__.startswith('$*.'), 'pip upgraded it'"
	OMP_NUM_THREADS=1 "$(OLD)/python" -m pytest --quiet $(MATRIX)
	"$(OLD)/python" -m benchmarks.score dynamic corpus/cases --tslint "$(OLD)/tslint" \
	  --need caught=100 recall=100 precision=$(if $(filter 2.1,$*),98,100)

zoo: .venv-zoo/.ready
	PATH="$(ZOO):$$PATH" python -m benchmarks.score zoo benchmarks/zoo
	PATH="$(ZOO):$$PATH" python -m benchmarks.score library benchmarks/zoo
	PATH="$(ZOO):$$PATH" python -m benchmarks.library_models

benchmarks: .venv-zoo/.ready
	PATH="$(ZOO):$$PATH" python -m benchmarks.speed $(ARGS)

# For a machine with a GPU. It needs no network and no .venv, but runs the torch of $(PYTHON).
# Without one: make gpu PYTHON=.venv/bin/python ARGS=--stand-in
gpu:
	$(PYTHON) -m benchmarks.gpu $(ARGS)

# Where that Python lacks them, run this beforehand on any machine, and take build/wheels along.
GPU_PYTHON ?= 3.12
gpu-wheels:
	$(PYTHON) -m pip download --quiet --no-deps --only-binary :all: --dest build/wheels \
	  --python-version $(GPU_PYTHON) --platform manylinux_2_28_x86_64 libcst tomli

picture: .venv/.ready
	"$(BIN)/python" docs/picture.py

clean:
	rm -rf .venv .venv-* build dist

# Only tslint and the torch of the tests, which can then use the same folder.
.venv/.demo: pyproject.toml requirements-dev.txt
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --editable ".[dynamic]" $$(grep ^torch== requirements-dev.txt)
	touch $@

.venv/.ready: pyproject.toml requirements-dev.txt requirements-test.txt
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --requirement requirements-dev.txt
	.venv/bin/python -m compileall -q src
	touch $@

# uv installs torch's CUDA libraries several times as fast as pip.
.venv-2.16/bin/uv .venv-newest/bin/uv: %/bin/uv:
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet $(UV)

.venv-2.16/.ready: .venv-2.16/bin/uv pyproject.toml requirements-2.16.txt requirements-test.txt
	.venv-2.16/bin/uv pip install --quiet --python .venv-2.16 --requirement requirements-2.16.txt
	touch $@

.venv-zoo/.ready: pyproject.toml benchmarks/zoo/requirements.txt
	test -x .venv-zoo/bin/python || $(PYTHON) -m venv .venv-zoo
	.venv-zoo/bin/python -m pip install --quiet --requirement benchmarks/zoo/requirements.txt --editable ".[lsp]"
	touch $@
