PYTHON ?= python3
BIN := .venv/bin
.DEFAULT_GOAL := demo
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

system-packages: PACKAGES := cmake g++ glslang-dev libvulkan-dev mesa-vulkan-drivers python3-dev \
	python3-venv
test-packages: PACKAGES := spirv-cross spirv-tools vulkan-validationlayers
MISSING = $(strip $(foreach package,$(PACKAGES),$(if \
	$(filter installed,$(shell dpkg-query -Wf '$${db:Status-Status} ' $(package) 2>/dev/null)),,$(package))))

# The newest CUDA that the NVIDIA driver and its GPUs run: 13 dropped compute capability 7.0.
DRIVER := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA.* Version: *\([0-9]*\)\..*/\1/p')
VOLTA = $(filter 7.0,$(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader))
CUDA := $(if $(filter-out 10 11,$(DRIVER)),$(if $(filter 12,$(DRIVER))$(VOLTA),12,13))
# The tests compile with NVRTC. CuPy brings its own, and would load a newer one if it found one.
NVRTC := $(if $(CUDA),"cuda-bindings==$(CUDA).*",\
	"cuda-bindings==13.*" "nvidia-cuda-nvrtc==13.*" "nvidia-cuda-runtime==13.*")

# The first has accy with its binding, and is all that the demo needs. The second adds the tools.
INSTALLED := .venv/installed$(CUDA)
READY := .venv/ready$(CUDA)
LIST_TOOLS := import sys, tomllib; \
	print(*tomllib.load(sys.stdin.buffer)["project"]["optional-dependencies"]["dev"], sep="\n")
BINDING_SOURCE := wheels/hook.py $(shell find accy/vulkan/binding -type f)

# Neighbouring tests share kernels, so a worker keeps to its own stretch until it runs out.
WORKERS := -n auto --maxprocesses 4 --dist worksteal

# The benchmarks' selection (smoke, default or full), and where their results go.
SWEEP ?= default
RESULTS := $(or $(OUT),.benchmarks)

.PHONY: demo test test-full stress lint docs bench gpu-check check-wine setup system-packages \
	test-packages no-binding

demo: $(INSTALLED)
	@$(BIN)/python examples/pagerank.py $(if $(EDGES),"$(EDGES)") \
		$(if $(filter-out 0,$(SOURCE_FIRST)),--source-first) \
		$(if $(filter-out 0,$(TARGET_FIRST)),--target-first)

test: setup
	$(BIN)/pytest -q $(WORKERS)

test-full: setup
	$(BIN)/pytest -q $(WORKERS) --full -o faulthandler_timeout=3600

stress: setup
	$(BIN)/pytest -q tests/stress --full -o faulthandler_timeout=3600

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/mkdocs build --strict

# The report is written even if a case fails. ARGS goes to pytest.
bench: setup
	@mkdir -p "$(RESULTS)" && rm -f "$(RESULTS)/$(SWEEP).json"
	$(BIN)/pytest -q benchmarks --sweep=$(SWEEP) --benchmark-quiet \
		--benchmark-json="$(RESULTS)/$(SWEEP).json" $(ARGS); status=$$?; \
		$(BIN)/python -m benchmarks.report "$(RESULTS)/$(SWEEP).json" && exit $$status

# It installs nothing, and takes the virtual environment only if setup has finished one for CUDA.
gpu-check:
	@$(if $(and $(CUDA),$(wildcard $(READY))),$(BIN)/python,$(PYTHON)) -m benchmarks.gpu_check \
		"$(or $(OUT),.benchmarks/gpu-check)"

check-wine: setup
	$(BIN)/python -m tests.wine

setup: $(READY)

# apt takes a lock, so these two must not run at once.
test-packages: | system-packages
system-packages test-packages:
	@missing="$(MISSING)"; if [ -n "$$missing" ]; then \
		echo "Installing the system packages that are missing: $$missing"; \
		$(SUDO) apt-get update -qq && \
		$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $$missing; \
	fi

# The binding lies in the package, so cleaning the tree may remove it and leave .venv.
$(INSTALLED): pyproject.toml $(BINDING_SOURCE) \
		$(if $(wildcard accy/vulkan/_binding.*),,no-binding) | system-packages
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "accy needs Python 3.11 or later; name one with: make PYTHON=python3.11"; exit 1; }
	$(PYTHON) -m venv .venv
	ACCY_REQUIRE_VULKAN=1 $(BIN)/pip install -q -e ".$(CUDA:%=[cuda%])"
	@touch $@

# Installing ".[dev]" would build the binding again.
$(READY): $(INSTALLED) | test-packages
	@$(BIN)/python -c '$(LIST_TOOLS)' <pyproject.toml >.venv/tools.txt
	$(BIN)/pip install -q -r .venv/tools.txt $(NVRTC)
	@touch $@
