# The ROS wheels have no build for a later Python than this.
PYTHON ?= $(or $(shell command -v python$$(cat .python-version)),python3)
DATA ?= ../shared/data
INTERIORS ?= ../interiors
BIN := .venv/bin
RUN := $(BIN)/mirror-perception
SETS := runs/data
TRAIN := $(RUN) train $(SETS)/photos_train $(SETS)/clips_train $(DATA)/nyu/train $(SETS)/rooms_train \
	--val $(DATA)/nyu/val
# NYU counts twice: it alone has a robot's kind of camera.
REAL := $(SETS)/photos_train $(SETS)/interiors_train $(SETS)/clips_train $(DATA)/nyu/train $(DATA)/nyu/train
PAPER := $(RUN) train $(REAL) --fresh --option size=224 --learning-rate 1e-3 --composites 0.6 --mirror-share 0.75

export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST

.PHONY: demo test weights papers

demo: .venv/.demo
	rm -rf demo
	$(RUN) demo --out demo

test: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

# Retrains the shipped model. Run it again to resume.
weights: .venv/.test $(SETS)/photos_train $(SETS)/clips_train $(SETS)/rooms_train $(SETS)/interiors_train \
		$(SETS)/halls_train
	$(TRAIN) --fresh --steps 2600 --learning-rate 1.2e-3 --out runs/first
	$(RUN) export runs/first/checkpoint.pt --out runs/first.onnx --overwrite
	$(TRAIN) --model runs/first.onnx --steps 560 --learning-rate 9e-4 --composites 0.3 --seed 1 --out runs/second
	$(RUN) export runs/first/checkpoint.pt runs/second/checkpoint.pt --calibration-frames 160 \
		--out runs/second.onnx --overwrite
	$(RUN) train $(REAL) $(SETS)/rooms_train $(SETS)/halls_train --model runs/second.onnx --steps 4400 \
		--learning-rate 1.2e-3 --composites 0.3 --mirror-share 0.55 --seed 2 --out runs/third
	$(RUN) export runs/third/checkpoint.pt --calibration-frames 160 --out runs/mirror_stream.onnx --overwrite

papers: .venv/.test $(SETS)/photos_train $(SETS)/interiors_train $(SETS)/clips_train
	$(PAPER) --model mirror_sam --steps 900 --out runs/mirror_sam
	$(RUN) export runs/mirror_sam/checkpoint.pt --out runs/mirror_sam.safetensors --overwrite
	$(PAPER) --model vmd_net --option backbone=resnet50 --option channels=128 --option squeeze=256 \
		--option loss=hinge+structure --backbone-rate 0 --steps 1200 --batch-size 4 --out runs/vmd_net
	$(RUN) export runs/vmd_net/checkpoint.pt --threshold 0.3 --out runs/vmd_net.safetensors --overwrite

$(SETS)/interiors_train: override DATA = $(INTERIORS)

$(SETS)/rooms_train: | .venv/.demo
	rm -rf $@.part && $(RUN) simulate --seed 1000 --rooms 210 --out $@.part && mv $@.part $@

$(SETS)/halls_train: | .venv/.demo
	rm -rf $@.part
	$(RUN) simulate --kind gym --seed 2100 --rooms 30 --out $@.part/gym
	$(RUN) simulate --kind corridor --seed 2202 --rooms 30 --out $@.part/corridor
	$(RUN) simulate --kind lift --seed 2304 --rooms 40 --out $@.part/lift
	mkdir $@ && mv $@.part/*/* $@ && rm -r $@.part

$(SETS)/%: | labels/%.json .venv/.demo
	rm -rf $@.part && $(RUN) rasterize labels/$*.json --images $(DATA) --out $@.part && mv $@.part $@

.venv/.demo: setup.py tools/requirements-demo.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r tools/requirements-demo.txt -e '.[simulation]'
	tools/build_tf2_msgs.sh .venv
	touch $@

.venv/.test: .venv/.demo tools/requirements-test.txt
	$(BIN)/pip install --quiet -r tools/requirements-test.txt -e '.[train,tensorrt,bench]'
	touch $@
