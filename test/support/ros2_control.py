"""A follower process on the real `ros2_control_node`, with mock hardware."""

import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from rclpy.qos import QoSProfile
from std_msgs.msg import String
from support.arm import BASE, HOME, JOINTS, SECOND, TOOL, panda_urdf
from support.ros import LATCHED, Process, ros_arguments, wait_until
from support.stand_in import FollowerHost

from riem_lfd_ros.robot.arm import Arm
from riem_lfd_ros.ros import messages
from riem_lfd_ros.ros.common.running import PolledGroup, waiting_messages

NEEDS = "only a ROS install has ros2_control"
RATE = 500


def control_node():
    prefixes = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    folders = [os.environ["PATH"], *(f"{prefix}/lib/controller_manager" for prefix in prefixes)]
    return shutil.which("ros2_control_node", path=os.pathsep.join(folders)) or pytest.skip(NEEDS)


def with_mock_hardware(urdf, positions, sag):
    robot = ElementTree.parse(urdf).getroot()
    for old in robot.findall("ros2_control"):
        robot.remove(old)
    joints = "".join(
        f"<joint name='{name}'><command_interface name='position'/>"
        f"<state_interface name='position'><param name='initial_value'>{value}</param>"
        "</state_interface><state_interface name='velocity'/></joint>"
        for name, value in positions.items()
    )
    hardware = (
        "<hardware><plugin>mock_components/GenericSystem</plugin>"
        f"<param name='calculate_dynamics'>{str(not sag).lower()}</param>"
        f"<param name='position_state_following_offset'>{sag}</param></hardware>"
    )
    tag = f"<ros2_control name='mock' type='system'>{hardware}{joints}</ros2_control>"
    robot.append(ElementTree.fromstring(tag))
    return ElementTree.tostring(robot, encoding="unicode")


class RealController(FollowerHost):
    """`joint_trajectory_controller` under the name `controller`, with its default settings.

    `positions` names the mock's joints, whose states lie `sag` radians off their commands. `own`
    changes the controller's parameters, `manager` its manager's, and `others` gives those of
    further controllers by name.
    """

    def __init__(
        self,
        preset="sim_panda",
        controller="arm",
        positions=None,
        sag=0.0,
        own=None,
        manager=None,
        others=None,
        **given,
    ):
        executable = control_node()
        self.types = pytest.importorskip("control_msgs.msg", reason=NEEDS)
        self.services = pytest.importorskip("controller_manager_msgs.srv", reason=NEEDS)
        self.name = controller
        defaults = {"urdf": panda_urdf(), "base_frame": BASE, "tool_frame": TOOL}
        given = defaults | {"command_topic": f"{self.name}/joint_trajectory"} | given
        super().__init__(preset, given | {"use_sim_time": False})
        self.frames = given["base_frame"], given["tool_frame"]
        self.arm = Arm.load(given["urdf"], *self.frames, given.get("package_paths", ()))
        arm_controller = {
            "type": "joint_trajectory_controller/JointTrajectoryController",
            "joints": list(self.arm.joint_names),
            "command_interfaces": ["position"],
            "state_interfaces": ["position", "velocity"],
        } | (own or {})
        broadcaster = {"type": "joint_state_broadcaster/JointStateBroadcaster"}
        controllers = {"broadcaster": broadcaster, self.name: arm_controller} | (others or {})
        positions = positions or dict(zip(JOINTS, HOME, strict=True))
        with ExitStack() as on_failure:
            on_failure.push(self)
            urdf = with_mock_hardware(given["urdf"], positions, sag)
            self._launch(executable, controllers, manager or {}, urdf)
            on_failure.pop_all()

    @property
    def pose(self):
        count = len(self.states)
        wait_until(lambda: len(self.states) > count, what="the controller's state")
        return self.arm.pose(np.array(self._states[-1].feedback.positions))

    @property
    def states(self):
        self._states += [message for message, _ in waiting_messages(self._subscription)]
        return self._states

    def commands(self, since=0):
        """The stamps, in seconds after `since`, and positions that the hardware was given."""
        stamps = np.array([messages.nanoseconds(state.header.stamp) for state in self.states])
        positions = np.array([state.output.positions for state in self._states])
        return (stamps[stamps >= since] - since) / SECOND, positions[stamps >= since]

    def scale(self, factor):
        self._slider.publish(self.types.SpeedScalingFactor(factor=float(factor)))

    def switch(self, on, names=None):
        field = "activate_controllers" if on else "deactivate_controllers"
        self._ask("SwitchController", "switch", strictness=2, **{field: names or [self.name]})

    def _ask(self, kind, verb, **fields):
        service, name = getattr(self.services, kind), f"controller_manager/{verb}_controller"
        assert self.probe.call(service, name, service.Request(**fields)).ok, self.manager.output

    def _launch(self, executable, controllers, manager, urdf):
        manager = manager | {name: {"type": own["type"]} for name, own in controllers.items()}
        nodes = controllers | {"controller_manager": manager | {"update_rate": RATE}}
        file = Path(self.enter_context(tempfile.TemporaryDirectory())) / "controllers.yaml"
        file.write_text(
            yaml.safe_dump({f"/**/{name}": {"ros__parameters": own} for name, own in nodes.items()})
        )
        node, state_type = self.probe.node, self.types.JointTrajectoryControllerState
        node.create_publisher(String, "robot_description", LATCHED).publish(String(data=urdf))
        self._states, topic = [], f"{self.name}/controller_state"
        self._subscription = node.create_subscription(
            state_type, topic, print, QoSProfile(depth=4000), callback_group=PolledGroup()
        )
        topic = f"{self.name}/speed_scaling_input"
        self._slider = node.create_publisher(self.types.SpeedScalingFactor, topic, LATCHED)
        command = [executable, *ros_arguments({}, self.namespace, params_file=file)]
        self.manager = self.enter_context(Process(command))
        for name in controllers:
            self._ask("LoadController", "load", name=name)
            self._ask("ConfigureController", "configure", name=name)
        self.switch(True, list(controllers))
