"""`riem-lfd doctor`, with the real planner and follower and a stand-in arm."""

import re
from itertools import pairwise

from support.recordings import riem_lfd
from support.ros import unique_namespace, wait_until
from support.stand_in import StandIn


def doctor(namespace, wait=60):
    result = riem_lfd("doctor", "--namespace", namespace, "--wait", wait)
    lines = result.stdout.splitlines()
    assert not result.stderr and len(lines) <= 24
    failures = {}
    for line, below in pairwise(lines):
        if found := re.match(r"FAIL  (\w+) +(.*)", line):
            assert below.lstrip().startswith("-> "), f"no cure for {line}"
            failures[found[1]] = found[2] + below
    assert result.returncode == bool(failures)
    return failures, result.stdout


def test_with_no_nodes_it_says_how_to_start_them():
    failures, output = doctor(unique_namespace(), 0)
    assert list(failures) == ["nodes"] and "planner.launch.py" in failures["nodes"]
    assert "numba" in output


def test_a_ready_cell_passes_and_each_fault_of_a_broken_one_is_named():
    with StandIn() as robot:
        robot.start("riem_lfd_ros.ros.planner.node", {"use_sim_time": True, "max_pose_age": 60})
        robot.start_follower()
        wait_until(lambda: any("follower" in r.values for r in robot.reports), 600)
        failures, output = doctor(robot.namespace)
        assert not failures and re.search(r"joint_states at \d+ Hz", output), output
        assert "empty, 80.0 mm open" in output and output.endswith("The cell is ready.\n")

        robot.reporting = False
        robot.probe.node.destroy_subscription(robot.input)
        robot.wait(1.5)
        failures, _ = doctor(robot.namespace)
        assert set(failures) == {"arm", "controller", "gripper", "rate"}
        assert not robot.controller.windows and not robot.hand.commands
