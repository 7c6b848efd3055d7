# Everything runs from .venv, which any target creates when it is missing.
PYTHON ?= python3
BIN := .venv/bin
VENV := .venv/.installed

quote = '$(subst ','\'',$(1))'
option = $(if $(2),--$(1) $(call quote,$(2)))
RUN_OPTIONS = $(strip $(call option,data,$(DATA)) $(call option,root,$(ROOT)) $(call option,config,$(CONFIG)) \
	$(call option,fold,$(FOLD)) $(call option,runs,$(RUNS)) $(call option,checkpoint,$(CHECKPOINT)) \
	$(if $(filter-out 0,$(ONLINE)),--online) $(ARGS))

.DEFAULT_GOAL := help
.PHONY: help install example test lint train-labeler train-beats cross-validate gather caption-eval reproduce sync \
	data-rwc data-fsd sections-model voice-model beats-model caption-model bench gpu-check

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-16s %s\n", $$1, $$2}' Makefile
	@echo '  Training takes DATA= ROOT= CONFIG= FOLD= RUNS= CHECKPOINT= ONLINE=1 ARGS=; see docs/training.md'

$(VENV): pyproject.toml
	@test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	@touch $@

install: $(VENV) ## Create .venv with sonoform and the test tools

example: $(VENV) ## Analyse the song and the meeting in examples/
	$(BIN)/sonoform sections examples/song.ogg
	$(BIN)/sonoform caption examples/meeting.ogg

# The tests train in pytest's process, which sonoform/allocator.py does not tune.
test: export MALLOC_MMAP_THRESHOLD_ ?= 1073741824
test: export MALLOC_TRIM_THRESHOLD_ ?= 2147483648
test: $(VENV) ## Run the tests
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile $(ARGS)

lint: $(VENV) ## Run ruff and mypy
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy -p sonoform

train-labeler: $(VENV) ## Train and score the section labeler on one FOLD
	@$(BIN)/sonoform train-labeler $(RUN_OPTIONS)

train-beats: $(VENV) ## Train and score a beat tracker on the music under ROOT=
	@$(BIN)/sonoform train-beats $(RUN_OPTIONS)

cross-validate: $(VENV) ## Train and score all ten folds, and print their mean and spread
	@$(BIN)/sonoform cross-validate $(RUN_OPTIONS)

gather: $(VENV) ## Put the finished folds under RUNS in one table, and name any that are missing
	@$(BIN)/sonoform gather $(call option,runs,$(RUNS)) $(ARGS)

caption-eval: $(VENV) ## Score the captioner, training it first if need be
	@$(BIN)/sonoform train-captioner $(RUN_OPTIONS)

reproduce: $(VENV) ## Run every published row on the real data that is present, or at RWC= and FSD=
	@$(BIN)/sonoform reproduce $(call option,rwc,$(RWC)) $(call option,fsd,$(FSD)) $(call option,runs,$(RUNS)) $(ARGS)

sync: $(VENV) ## Upload the W&B records under RUNS that are offline or were cut off
	@$(BIN)/sonoform sync $(call option,runs,$(RUNS)) $(ARGS)

data-rwc: $(VENV) ## Download RWC Popular (4 GB)
	@$(BIN)/sonoform download rwc

data-fsd: $(VENV) ## Download FSDKaggle2018
	@$(BIN)/sonoform download fsd

sections-model: $(VENV) ## Make the shipped section model from BILLBOARD= and RWC=
	@$(BIN)/sonoform train-labeler --data billboard+rwc-midi --root $(call quote,$(BILLBOARD)),$(call quote,$(RWC)) \
		--config shipped $(call option,runs,$(RUNS)) --export sonoform/models/sections.safetensors $(ARGS)

voice-model: $(VENV) ## Make the shipped voice detector from MUSIC=, INSTRUMENTALS=, VOICES= and NOISES=; see docs/voice.md
	@$(BIN)/sonoform train-voice --root $(call quote,$(MUSIC)) $(call option,data.instrumentals,$(INSTRUMENTALS)) \
		$(call option,data.voices,$(VOICES)) $(call option,data.noises,$(NOISES)) --config shipped \
		$(call option,runs,$(RUNS)) --export sonoform/models/voice.safetensors $(ARGS)

beats-model: $(VENV) ## Make the shipped beat tracker from MUSIC=, VOICES= and NOISES=; see docs/beats.md
	@$(BIN)/sonoform train-beats --root $(call quote,$(MUSIC)) $(call option,data.voices,$(VOICES)) \
		$(call option,data.noises,$(NOISES)) --config shipped $(call option,runs,$(RUNS)) \
		--export sonoform/models/beats.safetensors $(ARGS)

caption-model: $(VENV) ## Make the shipped caption model from CLIPS=, UNLABELLED=, BACKGROUNDS=, ROOMS= and EXTRA=
	@$(BIN)/sonoform train-captioner --data clips --root $(call quote,$(CLIPS)) --config timed,shipped \
		$(call option,data.unlabelled,$(UNLABELLED)) $(call option,data.backgrounds,$(BACKGROUNDS)) \
		$(call option,data.rooms,$(ROOMS)) $(call option,data.extra,$(EXTRA)) $(call option,runs,$(RUNS)) \
		--export sonoform/models/caption.safetensors $(ARGS)

bench: $(VENV) ## Time every command beside a baseline, on real SONGS= and SOUNDS=
	@$(BIN)/python -m benchmarks.speed $(call option,songs,$(SONGS)) $(call option,sounds,$(SOUNDS)) $(ARGS)

gpu-check: $(VENV) ## Train both tasks on a GPU with no network, and report throughput and utilisation
	@$(BIN)/python -m benchmarks.gpu
