PYTHON ?= python3
BIN := .venv/bin
# With ROS sourced, use its rclpy, Pinocchio and NumPy; otherwise take them from PyPI.
ifdef ROS_DISTRO
INSTALL := --requirement requirements-jazzy.txt --editable '.[dev]'
else
INSTALL := --editable '.[ros,interfaces,sim,dev]'
endif

.PHONY: demo test test-offline test-live quick lint setup example

demo: setup
	rm -rf out/demo
	$(BIN)/python -m riem_lfd_ros.demonstrations.synthetic out/demo/recordings
	$(BIN)/python -m riem_lfd_ros train out/demo/recordings --out out/demo/skill
	$(BIN)/python -m riem_lfd_ros.ros.demo out/demo/skill --plot out/demo/plan.png
	$(BIN)/python -m riem_lfd_ros.demonstrations.synthetic out/demo/blocks --task block_on_target
	$(BIN)/python -m riem_lfd_ros train out/demo/blocks --out out/demo/pick
	$(BIN)/python -m riem_lfd_ros.ros.demo out/demo/pick --plot out/demo/pick.png

# Two cores take a half each. The half that runs in real time comes first when they are busy.
test: setup
	$(MAKE) --jobs=2 --keep-going --output-sync test-offline test-live

test-offline:
	nice $(BIN)/python -m pytest --ignore test/ros --ignore test/gazebo

test-live:
	$(BIN)/python -m pytest test/ros test/gazebo

# What needs no ROS, Gazebo, browser or long training.
quick: setup
	$(BIN)/python -m pytest -m "not slow" --ignore test/ros --ignore test/gazebo

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Train the bundled skills again.
example: setup
	rm -rf out/example
	set -e; for task in cup_around_post block_on_target; do \
	  $(BIN)/python -m riem_lfd_ros.demonstrations.synthetic out/example/$$task --task $$task; \
	  $(BIN)/python -m riem_lfd_ros train out/example/$$task --out models/$$task; \
	  rm models/$$task.report.html; \
	done

setup: .venv/installed

.venv/installed: setup.py constraints.txt requirements-jazzy.txt
	$(PYTHON) -m venv $(if $(ROS_DISTRO),--system-site-packages) .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt $(INSTALL)
	$(BIN)/python -m riem_lfd_ros compile
	touch $@
