"""`riem_lfd/perform` and a folder of skills, with the real follower and a stand-in arm."""

import signal
import sys

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from rclpy.action import ActionClient
from support import interfaces
from support.arm import HOME, Hand, TrajectoryController, panda
from support.camera import Camera
from support.pouring import on_the_way
from support.ros import Process, wait_until
from support.stand_in import StandIn
from support.workcell import block_and_target, block_skill, fetching, lying, picking, placing

from riem_lfd_ros.errors import Code
from riem_lfd_ros.execution.coordinator.performance import Phase
from riem_lfd_ros.execution.protocol import HandState
from riem_lfd_ros.execution.run_log import LOG_NAMES, default_folder, read_log
from riem_lfd_ros.execution.status import State
from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.report.replay import replay_data
from riem_lfd_ros.robot.inverse_kinematics import reach
from riem_lfd_ros.ros import messages
from riem_lfd_ros.ros.client import Client, ConnectionLostError


class Goal:
    """A goal that has been sent, and its feedback."""

    def __init__(self, robot, **fields):
        self.feedback = []
        goal = interfaces.perform_skill().Goal(**fields)
        sent = robot.action.send_goal_async(goal, lambda m: self.feedback.append(m.feedback))
        wait_until(sent.done, 60, "the goal to be taken")
        self.handle = sent.result()

    def wait_for(self, key_pose):
        wait_until(lambda: self.feedback and self.feedback[-1].next_key_pose == key_pose, 120)
        return self

    def ended(self):
        answer = self.handle.get_result_async()
        wait_until(answer.done, 240, "the result")
        return answer.result()

    def result(self, status):
        ended = self.ended()
        assert ended.status == status, ended.result
        return ended.result


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("skills")
    skills = {"block": block_skill, "fetch": fetching, "pick": picking, "place": placing}
    for name, skill in skills.items():
        skill().save(folder / name)
    options = {"skills": folder, "use_sim_time": True, "max_pose_age": 60}
    env = interfaces.environment()
    with StandIn(auto_execute=False, joints=reach(panda(), on_the_way(0.0), HOME)) as robot:
        robot.planner = robot.start("riem_lfd_ros.ros.planner.node", options, env=env)
        robot.start_follower()
        robot.action = ActionClient(
            robot.probe.node, interfaces.perform_skill(), "riem_lfd/perform"
        )
        wait_until(lambda: any("follower" in r.values for r in robot.reports), 600)
        wait_until(robot.action.server_is_ready, 60, "the action")
        robot.unchosen = Goal(robot).result(GoalStatus.STATUS_ABORTED)
        yield robot
        assert "Traceback" not in robot.planner.output


@pytest.fixture
def robot(running):
    """The arm rests at the start with an open hand."""
    running.call("stop")
    wait_until(lambda: running.commanded.state is None)
    running.controller = TrajectoryController(reach(panda(), on_the_way(0.0), HOME))
    assert wait_until(lambda: running.call("gripper/open").success)
    running.hand = Hand()
    running.wait(0.2)
    return running


def test_the_constants_are_the_codes_and_the_phases():
    action = interfaces.perform_skill()
    for kind, values in (
        (action.Result, [State.SUCCEEDED, State.PLANNED, *Code]),
        (action.Feedback, list(Phase)),
    ):
        constants = {name: getattr(kind, name) for name in dir(kind) if name.isupper()}
        constants = {name: text for name, text in constants.items() if isinstance(text, str)}
        assert constants == {value.name: value.value for value in values}


def test_of_several_skills_none_is_done_until_one_is_chosen(running):
    assert running.unchosen.code == Code.INVALID_REQUEST
    assert "choose from block, fetch, pick, place" in running.unchosen.message


def test_an_untouched_goal_performs_the_loaded_skill_once(robot):
    planned = Goal(robot, skill="fetch", go_to_start=True, plan_only=True)
    assert planned.result(GoalStatus.STATUS_SUCCEEDED).code == "planned"
    assert not robot.controller.windows
    with Client(robot.namespace, patience=60) as client:
        assert client.go_to_start().succeeded
    goal = Goal(robot)
    result = goal.result(GoalStatus.STATUS_SUCCEEDED)
    assert (result.code, result.completed, result.holding) == ("succeeded", "end", False)
    assert result.position_error < 1e-3 and robot.hand.commands[-1] == pytest.approx(0.08)
    assert {"grasp", "end"} <= {each.next_key_pose for each in goal.feedback}
    assert goal.feedback[0].progress < 0.5 < goal.feedback[-1].progress
    assert Goal(robot).result(GoalStatus.STATUS_ABORTED).code == Code.COMPLETE


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        (
            {"goal": messages.to_pose_stamped(on_the_way(0.0) * [9, 1, 1, 1, 1, 1, 1], 0, "")},
            "out_of_reach",
        ),
        ({"key_pose": "nowhere"}, "invalid_request"),
        ({"after": "end"}, "complete"),
        ({"after": "grasp", "key_pose": "end"}, "invalid_request"),
        ({"skill": "../fetch"}, "invalid_request"),
        ({"speed_factor": -1.0}, "invalid_request"),
    ],
)
def test_a_refusal_aborts_the_goal_with_its_code(running, fields, code):
    goal = Goal(running, **{"skill": "fetch", **fields})
    assert goal.result(GoalStatus.STATUS_ABORTED).code == code


def test_a_second_goal_is_rejected_and_a_cancel_brakes(robot):
    goal = Goal(robot, skill="fetch", key_pose="grasp", speed_factor=0.2).wait_for("grasp")
    assert not Goal(robot).handle.accepted
    goal.handle.cancel_goal_async()
    assert goal.result(GoalStatus.STATUS_CANCELED).code == Code.STOPPED
    rested = robot.pose
    robot.wait(0.3)
    assert pose_distance(robot.pose, rested) < 1e-6 and rested[0] < 0.58


def test_a_lost_object_aborts_the_goal_and_any_resume(robot):
    goal = Goal(robot, skill="fetch", go_to_start=True).wait_for("end")
    robot.hand.object_width = 0.0
    result = goal.result(GoalStatus.STATUS_ABORTED)
    assert (result.code, result.completed, result.holding) == (Code.OBJECT_LOST, "grasp", False)
    assert Goal(robot).result(GoalStatus.STATUS_ABORTED).code == Code.OBJECT_LOST
    with Process(
        [sys.executable, "-m", "riem_lfd_ros", "run", "--namespace", robot.namespace]
    ) as run:
        assert run.popen.wait(90) == 1 and "[object_lost]" in run.output


def test_objects_come_from_the_goal_or_their_topics_and_one_that_moves_is_followed(robot):
    from riem_lfd_interfaces.msg import ObjectPose

    scene = block_and_target()
    missing = Goal(robot, skill="block").result(GoalStatus.STATUS_ABORTED)
    assert missing.code == Code.OBJECT_MISSING and "riem_lfd/objects/block" in missing.message
    stated = [
        ObjectPose(name=name, pose=messages.to_pose_stamped(pose, 0, ""))
        for name, pose in scene.items()
    ]
    planned = Goal(robot, objects=stated, plan_only=True).result(GoalStatus.STATUS_SUCCEEDED)
    assert planned.code == "planned"

    with Camera(robot, scene) as camera:
        wait_until(lambda: Goal(robot, plan_only=True).ended().result.code == "planned")
        goal = Goal(robot).wait_for("grasp")
        moved = camera.objects["target"] = scene["target"] + 0.02 * np.eye(7)[0]
        result = goal.result(GoalStatus.STATUS_SUCCEEDED)
    assert (result.completed, result.attempts, result.verified) == ("end", 1, True)
    assert result.object_names == ["block"] and result.object_errors[0] < 0.004
    assert robot.pose[:2] == pytest.approx(moved[:2], abs=0.004)


def test_the_command_takes_an_object_and_a_speed_and_its_run_is_logged(robot):
    scene = block_and_target()
    place = ["--object", "target", *map(str, scene.pop("target"))]
    command = [sys.executable, "-m", "riem_lfd_ros", "run", "--namespace", robot.namespace]
    options = ["--skill", "block", "--after", "start", "--speed", "2", "--retries", "1"]
    with Camera(robot, scene), Process([*command, *options, *place]) as run:
        assert run.popen.wait(120) == 0, run.output
        assert "attempts: 1; verified: yes" in run.output and "block: " in run.output
    assert scene["block"][:2] == pytest.approx(block_and_target()["target"][:2], abs=0.004)

    log = max(default_folder().glob(LOG_NAMES))
    wait_until(lambda: read_log(log)[-1]["kind"] == "result")
    data = replay_data(read_log(log))
    assert {"plan 1", "block"} <= {curve["name"] for curve in data["recordings"]}
    assert data["plan"]["positions"][-1] == pytest.approx(robot.pose[:3], abs=1e-3)
    assert min(data["plan"]["gripper"]) == pytest.approx(40)


def test_the_example_clears_a_table_into_a_grid(robot):
    blocks = np.array([lying(0.55, -0.12, 0.02, 20), lying(0.43, -0.1, 0.02, -10)])
    example = interfaces.ROOT / "examples" / "clear_table.py"
    command = [sys.executable, example, "--namespace", robot.namespace, "--speed", "2"]
    with Client(robot.namespace, patience=60) as client:
        client.select("block")
    with Camera(robot, {"block": blocks}), Process(command) as run:
        assert run.popen.wait(240) == 0, run.output
        assert run.output.count("placed within") == 2 and "Traceback" not in run.output
    grid = np.array([[x, y] for x in (0.42, 0.54) for y in (0.04, 0.16)])
    distances = np.linalg.norm(blocks[:, None, :2] - grid, axis=2)
    assert distances.min(axis=1).max() < 0.004 and len(set(distances.argmin(axis=1))) == 2


def test_the_example_chains_two_skills_with_the_object_in_the_hand_between(robot):
    example = interfaces.ROOT / "examples" / "chain_skills.py"
    with Process([sys.executable, example, "pick", "place", "--namespace", robot.namespace]) as run:
        assert run.popen.wait(180) == 0, run.output
        assert "pick is done, and the hand is holding" in run.output
        assert "place is done, and the hand is empty" in run.output


def test_the_client_and_the_command_line_work_the_gripper_and_list_the_skills(robot):
    with Client(robot.namespace, patience=60) as client:
        assert client.skills() == ["block", "fetch", "pick", "place"]
        assert client.close_gripper().succeeded and client.hand().state is HandState.HOLDING
        command = [sys.executable, "-m", "riem_lfd_ros", "gripper", "open"]
        with Process([*command, "--namespace", robot.namespace]) as run:
            assert run.popen.wait(90) == 0
        assert client.hand().state is HandState.EMPTY
        Goal(robot, skill="fetch", key_pose="grasp", speed_factor=0.1).wait_for("grasp")
        assert client.open_gripper().code is Code.BUSY


def test_a_killed_follower_ends_the_goal_and_the_clients_wait_before_dds_notices(robot):
    """It is the last test, since the follower stays dead."""
    with Client(robot.namespace, patience=60) as client:
        goal = Goal(robot, skill="fetch", key_pose="grasp", speed_factor=0.1).wait_for("grasp")
        running = next(r for r in reversed(robot.reports) if r.state is State.EXECUTING)
        client.hand()
        robot.follower.stop(signal.SIGKILL)
        with pytest.raises(ConnectionLostError, match="the follower ended") as lost:
            client.execute(running)
        assert lost.value.code is Code.CONNECTION_LOST
        assert goal.result(GoalStatus.STATUS_ABORTED).code == Code.CONNECTION_LOST
        assert robot.probe.node.count_publishers(f"{robot.namespace}/{messages.COMMANDED_TOPIC}")
