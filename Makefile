# Settings pass through to pcgd: make reproduce-svhn solver.lr=0.002 seeds=20

ifndef PYTHON
  # An environment made from environment.yml is the conda environment that has pcgd in it.
  ifneq ($(and $(CONDA_PREFIX),$(shell test -x "$$CONDA_PREFIX/bin/pcgd" && echo yes)),)
    PYTHON := $(CONDA_PREFIX)/bin/python
    INSTALLED := $(CONDA_PREFIX)/.pcgd-installed
  else
    PYTHON := .venv/bin/python
    INSTALLED := .venv/.pcgd-installed
    VENV := $(PYTHON)
  endif
endif

quote = '$(subst ','\'',$(1))'
KEYS := $(sort $(foreach name,$(filter-out PYTHON PCGD_%,$(.VARIABLES)),$(if $(findstring command line,$(origin $(name))),$(name))))
OVERRIDES := $(foreach key,$(KEYS),$(call quote,$(key)=$(value $(key))))
# Left exported, the values would be expanded as make code.
unexport $(KEYS) KEYS OVERRIDES
MAKEOVERRIDES :=
RUN := $(call quote,$(patsubst ~/%,$(HOME)/%,$(PYTHON)))

.PHONY: help demo reproduce-svhn reproduce-cifar10 reproduce-caffe reproduce-spectral readings controls compare
.PHONY: study-prediction study-bounds study-predictor plots test lint
.PHONY: bench bench-wrapper bench-sharp bench-shapes bench-commands bench-answers

help: ## this list
	@sed -n 's/^\([a-z0-9-]*\):.*## /make \1: /p' Makefile

demo: $(INSTALLED) ## the whole job on bundled digits, with no download
	@$(RUN) -m pcgd --multirun experiment=demo seeds=5 $(OVERRIDES)

reproduce-svhn: $(INSTALLED) ## the paper's Figure 1 and its tables
	@$(RUN) -m pcgd --multirun experiment=svhn $(OVERRIDES)

reproduce-cifar10: $(INSTALLED) ## the paper's Figure 2 and its tables
	@$(RUN) -m pcgd --multirun experiment=cifar10 $(OVERRIDES)

reproduce-caffe: $(INSTALLED) ## Caffe's own CIFAR-10 recipe
	@$(RUN) -m pcgd --multirun experiment=caffe $(OVERRIDES)

reproduce-spectral: $(INSTALLED) ## Collins's Figure 1, and each method's time to SGD's best value
	@$(RUN) -m pcgd --multirun experiment=rbm,sbn,spectral_cnn name=spectral $(OVERRIDES)

readings: $(INSTALLED) ## the choices that the paper leaves open, and which come closest to its numbers
	@$(RUN) -m pcgd --multirun experiment=cifar10 name=readings \
		solver.momentum=0.9,0 dataset.reshuffle=false,true net=quick,full $(OVERRIDES)

controls: $(INSTALLED) ## cheap explanations beside PCGD, then a map of its period and lookahead
	@$(RUN) -m pcgd --multirun experiment=controls $(OVERRIDES)
	@$(RUN) -m pcgd --multirun experiment=controls 'methods=[sgd,pcgd]' 'figures=[]' \
		pcgd.predict_every=75,150,300,600 pcgd.lookahead=0,2,5,10 $(OVERRIDES)

compare: $(INSTALLED) ## tune each method alike, then compare them on fresh seeds
	@$(RUN) -m pcgd.compare $(OVERRIDES)

study-prediction: $(INSTALLED) ## draw a few weights' snapshots, fits and jumps
	@$(RUN) -m pcgd.studies prediction $(OVERRIDES)

study-bounds: $(INSTALLED) ## scheme (3) against the bounds of the paper's section 4
	@$(RUN) -m pcgd.studies bounds $(OVERRIDES)

study-predictor: $(INSTALLED) ## tuned predictors against a tuned baseline; on a CPU, add size=small
	@$(RUN) -m pcgd.studies predictor $(OVERRIDES)

plots: $(INSTALLED) ## redraw everything under results/ from saved curves
	@$(RUN) -m pcgd.report results
	@$(RUN) -m pcgd.studies plot results

bench: $(INSTALLED) ## time pcgd beside stock PyTorch, what the PCGD class adds to AdamW, and the sharp operator
	@$(RUN) -m scripts.bench loop $(OVERRIDES)
	@$(RUN) -m scripts.bench wrapper
	@$(RUN) -m scripts.bench sharp

bench-wrapper: $(INSTALLED) ## the time and memory that the PCGD class adds to AdamW
	@$(RUN) -m scripts.bench wrapper $(OVERRIDES)

bench-sharp: $(INSTALLED) ## the time and the error of each form of the sharp operator
	@$(RUN) -m scripts.bench sharp $(OVERRIDES)

bench-shapes: $(INSTALLED) ## time the fast engine beside the plain one, on other nets and sizes
	@$(RUN) -m scripts.bench shapes $(OVERRIDES)

bench-commands: $(INSTALLED) ## time whole commands
	@$(RUN) -m scripts.bench commands $(OVERRIDES)

bench-answers: $(INSTALLED) ## compare the fast engine's accuracy with the plain one's, over 10 seeds
	@$(RUN) -m scripts.bench answers $(OVERRIDES)

test: $(INSTALLED) ## run the tests
	$(RUN) -m pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal

lint: $(INSTALLED) ## run ruff and mypy
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check .
	$(RUN) -m mypy

ifdef INSTALLED
$(INSTALLED): pyproject.toml | $(VENV)
	$(RUN) -m ensurepip >/dev/null
	$(RUN) -m pip install --editable '.[dev]'
	@touch $@
endif

.venv/bin/python:
	@command -v python3.15 >/dev/null || { echo "python3.15 was not found: install it, or use the README's uv command" >&2; exit 1; }
	python3.15 -m venv .venv
