PYTHON ?= python3
VENV := $(CURDIR)/.venv
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

# Where ROS is sourced, the environment sees its packages. Elsewhere the `ros` extra brings rclpy.
HAS_ROS := $(if $(ROS_DISTRO),$(shell $(PYTHON) -c 'import rclpy; print("yes")' 2>/dev/null))
ifdef HAS_ROS
VENV_OPTIONS := --system-site-packages
export LD_LIBRARY_PATH := $(LD_LIBRARY_PATH):$(VENV)/lib
# ROS's own cv_bridge breaks under another major version of NumPy than it was built with.
PINS := --constraint requirements/numpy$(shell $(PYTHON) -c 'import numpy; print(numpy.__version__[0])').lock
else
ROS_EXTRA := [ros]
AND_ROS := ,ros,ros-build
PINS := --constraint requirements/numpy2.lock
endif

export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST
REQUIREMENTS := setup.py $(wildcard requirements/*)

.PHONY: demo test test-kilted test-kilted-short setup lint lock

# In a terminal the lap is in real time, so that it can be watched on the dashboard.
demo: .venv/.demo
	$(BIN)/lanekeep drive sim $$([ -t 1 ] || echo --fast)

test: setup
	$(BIN)/pytest --numprocesses 2 --dist worksteal

setup: .venv/.all .venv/.messages

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# The other end of what is supported: Kilted's wheels, with Python 3.10 and NumPy 1.
KILTED := .venv/kilted
OLDEST ?= $(firstword $(wildcard $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/3.10.*/bin/python) $(shell command -v python3.10) $(PYTHON))
KILTED_INSTALL := $(KILTED)/bin/python -m pip install --quiet --disable-pip-version-check --constraint $(KILTED)/pins

test-kilted: $(KILTED)/.ready
	$(KILTED_INSTALL) '--editable=.[train,hub,cluster,test]'
	$(KILTED)/bin/pytest --numprocesses 2 --dist worksteal

test-kilted-short: $(KILTED)/.ready
	$(KILTED)/bin/pytest --numprocesses 2 test/test_bad_frames.py test/test_convert.py test/test_dashboard_server.py test/test_images.py \
	  test/test_evaluate.py::test_a_drive_leaves_its_report_and_a_video_with_the_paths

$(KILTED)/.ready: $(REQUIREMENTS) | $(BIN)/python
	$(OLDEST) -m venv $(KILTED)
	grep -v '^ros-' requirements/numpy1.lock > $(KILTED)/pins
	$(KILTED_INSTALL) --requirement requirements/kilted.txt --editable . hypothesis mcap-ros2-support pytest-xdist
	touch $@

lock:
	for major in 1 2; do \
	  echo "numpy==$$major.*" | uv pip compile --quiet --universal --python-version 3.10 --no-header --no-annotate \
	    --all-extras setup.py - --output-file requirements/numpy$$major.lock || exit 1; \
	done

$(BIN)/python:
	$(PYTHON) -m venv $(VENV_OPTIONS) .venv

.venv/.demo: $(REQUIREMENTS) | $(BIN)/python
	$(INSTALL) $(PINS) --editable '.$(ROS_EXTRA)'
	touch $@

.venv/.all: $(REQUIREMENTS) | $(BIN)/python
	$(INSTALL) $(PINS) --editable '.[train,hub,cluster,test$(AND_ROS)]'
	touch $@ .venv/.demo

# The stand-in for CARLA's bridge needs carla_msgs. A workspace that has the real one keeps it.
.venv/.messages: .venv/.all $(wildcard test/carla_msgs/msg/*)
	if $(BIN)/python -c 'import rclpy' 2>/dev/null && ! $(BIN)/python -c 'import carla_msgs' 2>/dev/null; then \
	  export PATH="$(VENV)/bin:$$PATH" AMENT_PREFIX_PATH="$(VENV)$${AMENT_PREFIX_PATH:+:$$AMENT_PREFIX_PATH}"; \
	  cmake -S test/carla_msgs -B .venv/carla_msgs -Wno-dev -DBUILD_TESTING=OFF -DCMAKE_INSTALL_PREFIX="$(VENV)" \
	    -DPython3_EXECUTABLE="$(VENV)/bin/python" >/dev/null && \
	  cmake --build .venv/carla_msgs --parallel 2 --target install >/dev/null; \
	fi
	touch $@
