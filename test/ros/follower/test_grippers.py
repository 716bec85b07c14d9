"""Each kind of gripper over real DDS, worked by a supervisor with no arm."""

import itertools
import re
from contextlib import contextmanager

import pytest
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.parameter import Parameter
from rclpy.task import Future
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool
from std_srvs.srv import SetBool
from support.arm import SECOND, Hand, panda_urdf
from support.pose_source import repeating
from support.ros import TEST_FOLDER, Probe, unique_namespace, wait_until
from trajectory_msgs.msg import JointTrajectory

from riem_lfd_ros.errors import SettingsError
from riem_lfd_ros.execution.follower.hand import HandSupervisor
from riem_lfd_ros.execution.protocol import HandState
from riem_lfd_ros.geometry.trajectory import Stop
from riem_lfd_ros.robot.settings import FollowerSettings
from riem_lfd_ros.ros.common.gripper import GRIPPER_PARAMETERS, SWITCH_TOPIC
from riem_lfd_ros.ros.follower.grippers import connect_gripper
from riem_lfd_ros.ros.follower.links import JointStates

SETTINGS = FollowerSettings(gripper_timeout=60, gripper_switch_time=0.1)
ROBOTIQ = {"finger_joints": ["knuckle"], "gripper_closed": 0.8, "gripper_stroke": 0.08}


class Worked:
    """A gripper as the follower connects it, and the fingers that its driver moves."""

    def __init__(self, probe, urdf):
        self.probe, self.fingers, self.node = probe, Hand(), probe.node
        self.gripper = connect_gripper(
            self.node, lambda _: JointStates(self.node, "joint_states"), urdf, SETTINGS
        )
        self.hand = HandSupervisor(self.gripper, SETTINGS)

    def now(self):
        return self.node.get_clock().now().nanoseconds

    def reporting(self, joint, position):
        publisher = self.probe.publisher(JointState, "joint_states")

        def report(_):
            self.fingers.step(0.05)
            publisher.publish(JointState(name=[joint], position=[position(self.fingers.width)]))

        return repeating(report, 50)

    def request(self, close, ready=lambda: True):
        wait_until(lambda: not self.gripper.problem(self.now()))
        action = self.hand.request(close, self.now())
        wait_until(ready)
        wait_until(lambda: self.hand.tick(self.now()) or action.over, 90)
        return action.error


@contextmanager
def worked(urdf="", **parameters):
    given = [Parameter(name, value=value) for name, value in parameters.items()]
    with Probe(unique_namespace(), parameter_overrides=given) as probe:
        yield Worked(probe, str(urdf))


def grasps_and_lets_go(robot):
    fingers = robot.fingers
    assert robot.request(True, lambda: (robot.gripper.width() or 1) < 0.041) is None
    assert (robot.hand.state.state, robot.hand.state.width) == (
        HandState.HOLDING,
        pytest.approx(0.04),
    )
    assert robot.request(False, lambda: robot.gripper.width() > 0.079) is None
    assert fingers.commands == pytest.approx([0.0, 0.08])


@pytest.mark.parametrize("joint", ["panda_finger_joint1", "panda_jaw1"])
def test_one_driven_finger_with_a_mimic_goes_to_half_the_width(tmp_path, joint):
    urdf = tmp_path / "panda.urdf"
    if joint == "panda_jaw1":  # else its name alone tells
        urdf.write_text(panda_urdf().read_text().replace("finger_joint", "jaw"))
    with worked(urdf, gripper="topic", gripper_topic="hand", finger_joints=[joint]) as robot:
        robot.node.create_subscription(
            JointTrajectory,
            "hand",
            lambda m: robot.fingers.command(2 * m.points[0].positions[0]),
            1,
        )
        with robot.reporting(joint, lambda width: width / 2):
            grasps_and_lets_go(robot)


def test_a_lone_joint_that_nothing_describes_is_not_worked():
    with worked(gripper="topic", gripper_topic="hand", finger_joints=["jaw"]) as robot:
        robot.probe.collect(JointTrajectory, "hand")
        wait_until(lambda: "how many fingers jaw moves" in robot.gripper.problem(robot.now()))


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"gripper": "topic"}, "gripper_topic, finger_joints"),
        ({"finger_joints": ["a"], "gripper_closed": 0.8}, "also need"),
    ],
)
def test_a_description_that_is_not_whole_is_refused(parameters, words):
    with pytest.raises(SettingsError, match=words), worked(**parameters):
        pass


def test_the_manual_lists_each_parameter_with_its_default():
    page = (TEST_FOLDER.parent / "docs" / "grippers.md").read_text().partition("## Describing")[2]
    listed = dict(re.findall(r"^\| `(\w+)` \| `?([\w.]*)`? ?\|", page, re.MULTILINE))
    defaults = {name: default for name, (default, _) in GRIPPER_PARAMETERS.items()}
    defaults |= {k: v for k, v in vars(FollowerSettings()).items() if re.match("grip|grasp", k)}
    assert listed == {
        name: f"{value:g}" if isinstance(value, float) else "".join(value)
        for name, value in defaults.items()
    }


def test_an_on_off_tool_is_switched_sensed_and_reported_to_the_recorder():
    with worked(gripper="switch", gripper_topic="pump", gripper_sensor_topic="vacuum") as robot:
        pump, answers = [False], itertools.chain([True, False], itertools.repeat(True))

        def switch(request, response):
            response.success, response.message = next(answers), "no air"
            pump.append(request.data if response.success else pump[-1])
            return response

        robot.node.create_service(SetBool, "pump", switch)
        states = robot.probe.collect(JointState, SWITCH_TOPIC)
        sensor = robot.probe.publisher(Bool, "vacuum")
        with repeating(lambda _: sensor.publish(Bool(data=pump[-1])), 50):
            assert robot.request(True, lambda: robot.gripper.width() < 0.08) is None
            assert robot.hand.state.state is HandState.HOLDING
            wait_until(lambda: states and states[-1].position[0] == 1.0)
            assert "no air" in str(robot.request(False))
            assert robot.hand.state.state is HandState.HOLDING
            assert robot.request(False, lambda: robot.gripper.width() != 0.04) is None
            assert robot.hand.state.state is HandState.EMPTY


@pytest.mark.upstream
@pytest.mark.parametrize("kind", ["GripperCommand", "ParallelGripperCommand"])
def test_a_stall_that_is_reported_at_once_is_a_grasp_and_any_other_abort_a_failure(kind):
    actions = pytest.importorskip("control_msgs.action", reason="only a ROS install has it")
    action, parallel = getattr(actions, kind), kind.startswith("Parallel")
    name = "parallel_gripper_command" if parallel else "gripper_command"
    with worked(gripper=name, gripper_topic="cmd", **ROBOTIQ) as robot:

        def execute(goal):
            position = goal.request.command.position
            robot.fingers.command(0.08 - 0.1 * (position[0] if parallel else position))
            goal.abort()
            return action.Result(stalled=len(robot.fingers.commands) < 3)

        ActionServer(robot.node, action, "cmd", execute)
        with robot.reporting("knuckle", lambda width: 0.8 - 10 * width):
            grasps_and_lets_go(robot)
            assert "gave up" in str(robot.request(True))


@pytest.mark.upstream
def test_the_franka_hand_grasps_an_object_of_unknown_width_and_judges_a_known_one():
    actions = pytest.importorskip("franka_msgs.action", reason="only franka_ros2 has it")
    with worked(gripper="franka", gripper_topic="hand", finger_joints=["finger_joint1"]) as robot:

        def grasp(goal):
            robot.fingers.command(0.0)
            goal.succeed()
            asked = goal.request
            inside = -asked.epsilon.inner < 0.04 - asked.width < asked.epsilon.outer
            return actions.Grasp.Result(success=inside)

        def move(goal):
            robot.fingers.command(goal.request.width)
            goal.succeed()
            return actions.Move.Result(success=True)

        ActionServer(robot.node, actions.Grasp, "hand/grasp", grasp)
        ActionServer(robot.node, actions.Move, "hand/move", move)
        with robot.reporting("finger_joint1", lambda width: width / 2):
            grasps_and_lets_go(robot)
            for shown in (0.02, 0.043):
                action = robot.hand.work([Stop("grasp", 1, 0, shown, True)], 1, robot.now())
                wait_until(lambda action=action: robot.hand.tick(robot.now()) or action.over)
                assert (action.error is None) == (shown == 0.043)


@pytest.mark.upstream
@pytest.mark.parametrize("kind", ["franka", "gripper_command"])
def test_a_goal_that_hangs_is_cancelled_at_the_timeout(kind):
    package = "franka_msgs" if kind == "franka" else "control_msgs"
    actions = pytest.importorskip(f"{package}.action", reason="only a ROS install has it")
    names = {"Grasp": "hand/grasp", "Move": "hand/move"}
    with worked(gripper=kind, gripper_topic="hand", **ROBOTIQ) as robot:
        goals = []

        async def hang(goal):
            goals.append(goal)
            await Future(executor=robot.node.executor)

        for action, name in (names if kind == "franka" else {"GripperCommand": "hand"}).items():
            options = {"cancel_callback": lambda _: CancelResponse.ACCEPT}
            options["callback_group"] = ReentrantCallbackGroup()
            ActionServer(robot.node, getattr(actions, action), name, hang, **options)
        with robot.reporting("knuckle", lambda width: 0.8 - 10 * width):
            wait_until(lambda: not robot.gripper.problem(robot.now()))
            later = robot.now() + 100 * SECOND
            robot.hand.work([Stop("grasp", 1, 0, 0.04, True)], 1, robot.now())
            wait_until(lambda: goals)
            robot.hand.tick(later)
            wait_until(lambda: goals[0].is_cancel_requested)
