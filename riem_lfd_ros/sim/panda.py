"""The simulated Panda: the URDF of example-robot-data, with Gazebo's controllers added."""

import sys
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from riem_lfd_ros.sim.gazebo import SimulationError

BASE_FRAME = "panda_link0"
TOOL_FRAME = "panda_hand_tcp"
ARM_JOINTS = tuple(f"panda_joint{number}" for number in range(1, 8))
FINGER_JOINTS = ("panda_finger_joint1", "panda_finger_joint2")
FINGER_OPEN = 0.04

# N·m/rad and N·m·s/rad. The damping is as high as the physics step keeps stable.
STIFFNESS = (2400, 3000, 2000, 2400, 700, 600, 250)
DAMPING = (70, 110, 50, 70, 16, 16, 7)
# kg·m², for the geared motors, which the URDF leaves out. Without them a joint that lines up with
# another has so little inertia that the step would have to be five times shorter.
DRIVE_INERTIA = (0.4, 0.4, 0.3, 0.3, 0.1, 0.1, 0.05)
# N and m/s, for each finger.
FINGER_FORCE, FINGER_SPEED = 70.0, 0.05
# N/m and N·s/m. The damping is the controller's, never the joint's own: the solver works contact
# forces out without that, which leaves m / (m + damping · step) of the grip.
FINGER_STIFFNESS, FINGER_DAMPING = 1500.0, 30.0
# kg. A 15 g finger would be unstable at those gains. This mass stands for its drive.
FINGER_MASS = 0.2
STATE_RATE = 100
SENSOR_NOISE = 0.05  # N. With none, a weightless hand at rest would read as a blind sensor does.

DESCRIPTION = Path("share/example-robot-data/robots/panda_description")


def description_folder() -> Path:
    """Return the folder with the Panda's `urdf/`, `srdf/` and `meshes/`."""
    for entry in sys.path:
        # Wheels and ROS packages both keep Python code in PREFIX/lib/pythonX.Y/site-packages.
        for prefix in Path(entry).absolute().parents[2:3]:
            if (prefix / DESCRIPTION).is_dir():
                return prefix / DESCRIPTION
    raise SimulationError("the Panda's model is not installed: pip install example-robot-data")


def robot_description() -> ElementTree.Element:
    """Return the Panda's URDF, with meshes that any program can find."""
    folder = description_folder()
    robot = ElementTree.parse(folder / "urdf" / "panda.urdf").getroot()
    for mesh in robot.iter("mesh"):
        inside = mesh.attrib["filename"].partition(f"{folder.name}/")[2]
        mesh.set("filename", f"file://{folder / inside}")
    return robot


def gazebo_model(joints: Sequence[float], force_sensor: bool = False) -> ElementTree.Element:
    """Return a URDF for Gazebo whose arm, once spawned, goes to `joints` with the hand open."""
    robot = robot_description()
    # Gazebo gives the model's name as the frame of the tool's pose.
    robot.set("name", BASE_FRAME)
    for name, inertia in zip(ARM_JOINTS, DRIVE_INERTIA, strict=True):
        _add_drive_inertia(robot, name, inertia)
    for name in FINGER_JOINTS:
        _drive_finger(robot, name)
    if force_sensor:
        _add_wrist_sensor(robot)
    links = [link.attrib["name"] for link in robot.findall("link")]
    # A real Franka compensates its own weight.
    weightless = "".join(
        f'<gazebo reference="{link}"><gravity>false</gravity></gazebo>' for link in links
    )
    arm = "".join(map(_gains, ARM_JOINTS, joints, STIFFNESS, DAMPING))
    hand = "".join(
        _gains(name, FINGER_OPEN, FINGER_STIFFNESS, FINGER_DAMPING) for name in FINGER_JOINTS
    )
    reported = "".join(f"<joint_name>{name}</joint_name>" for name in ARM_JOINTS + FINGER_JOINTS)
    additions = f"""<robot>
      <link name="world"/>
      <joint name="mount" type="fixed"><parent link="world"/><child link="{BASE_FRAME}"/></joint>
      {weightless}
      <gazebo>
        {_controller("/sim/arm/joint_trajectory", arm)}
        {_controller("/sim/hand/joint_trajectory", hand)}
        <plugin filename="gz-sim-joint-state-publisher-system"
                name="gz::sim::systems::JointStatePublisher">
          <topic>/sim/joint_states</topic><update_rate>{STATE_RATE}</update_rate>{reported}
        </plugin>
        {_tool_pose_publisher()}
      </gazebo>
    </robot>"""
    robot.extend(ElementTree.fromstring(additions))
    return robot


def _moved_inertial(robot: ElementTree.Element, joint: str) -> ElementTree.Element:
    link = robot.findall(f"joint[@name='{joint}']/child")[0].get("link")
    return robot.findall(f"link[@name='{link}']/inertial")[0]


def _add_drive_inertia(robot: ElementTree.Element, name: str, inertia: float) -> None:
    """SDF has no armature, so the link gets the inertia of a massless disc about its joint."""
    tensor = _moved_inertial(robot, name).findall("inertia")[0]
    for moment, share in (("ixx", 0.5), ("iyy", 0.5), ("izz", 1.0)):
        tensor.set(moment, str(float(tensor.attrib[moment]) + share * inertia))


def _drive_finger(robot: ElementTree.Element, name: str) -> None:
    """Give a finger its own motor, since Gazebo's default physics has no mimic joints."""
    joint = robot.findall(f"joint[@name='{name}']")[0]
    for mimic in joint.findall("mimic"):
        joint.remove(mimic)
    _moved_inertial(robot, name).findall("mass")[0].set("value", str(FINGER_MASS))
    joint.findall("dynamics")[0].set("damping", "0")
    # A joint that rests on its limit sticks there, so the limits lie just outside the travel.
    joint.findall("limit")[0].attrib.update(
        effort=str(FINGER_FORCE),
        velocity=str(FINGER_SPEED),
        lower="-0.001",
        upper=str(FINGER_OPEN + 0.001),
    )


def _add_wrist_sensor(robot: ElementTree.Element) -> None:
    """Mount the hand on a joint at the tool point, which then measures in the tool's frame."""
    mount = robot.findall("joint[@name='panda_hand_joint']")[0]
    flange, origin = mount.findall("parent")[0], mount.findall("origin")[0]
    reach = float(
        robot.findall(f"joint[@name='{TOOL_FRAME}_joint']/origin")[0].attrib["xyz"].split()[2]
    )
    noise = f'<noise type="gaussian"><stddev>{SENSOR_NOISE}</stddev></noise>'
    additions = f"""<robot>
      <link name="wrist">
        <inertial>
          <mass value="0.001"/><inertia ixx="1e-7" iyy="1e-7" izz="1e-7" ixy="0" ixz="0" iyz="0"/>
        </inertial>
      </link>
      <joint name="wrist_joint" type="fixed">
        <parent link="{flange.get("link")}"/><child link="wrist"/>
        <origin xyz="0 0 {reach}" rpy="{origin.get("rpy")}"/>
      </joint>
      <gazebo reference="wrist_joint">
        <preserveFixedJoint>true</preserveFixedJoint>
        <sensor name="wrist" type="force_torque">
          <topic>/sim/wrench</topic><update_rate>{STATE_RATE}</update_rate>
          <gz_frame_id>{TOOL_FRAME}</gz_frame_id>
          <force_torque>
            <frame>child</frame><measure_direction>child_to_parent</measure_direction>
            <force><x>{noise}</x><y>{noise}</y><z>{noise}</z></force>
          </force_torque>
        </sensor>
      </gazebo>
      <gazebo>
        <plugin filename="gz-sim-forcetorque-system" name="gz::sim::systems::ForceTorque"/>
      </gazebo>
    </robot>"""
    robot.extend(ElementTree.fromstring(additions))
    flange.set("link", "wrist")
    origin.attrib.update(xyz=f"0 0 {-reach}", rpy="0 0 0")


def _gains(joint: str, position: float, stiffness: float, damping: float) -> str:
    return (
        f"<joint_name>{joint}</joint_name><initial_position>{position:.9f}</initial_position>"
        f"<position_p_gain>{stiffness}</position_p_gain>"
        f"<velocity_p_gain>{damping}</velocity_p_gain>"
    )


def _controller(topic: str, gains: str) -> str:
    return f"""
      <plugin filename="gz-sim-joint-trajectory-controller-system"
              name="gz::sim::systems::JointTrajectoryController">
        <topic>{topic}</topic>{gains}
      </plugin>"""


def _tool_pose_publisher() -> str:
    """Gazebo can publish all links or all nested models, so the tool point is the only such."""
    return f"""
      <model name="tool">
        <pose relative_to="{TOOL_FRAME}"/>
        <link name="point">
          <gravity>false</gravity>
          <inertial>
            <mass>0.001</mass><inertia><ixx>1e-7</ixx><iyy>1e-7</iyy><izz>1e-7</izz></inertia>
          </inertial>
        </link>
      </model>
      <joint name="tool_mount" type="fixed">
        <parent>panda_link7</parent><child>tool::point</child>
      </joint>
      <plugin filename="gz-sim-pose-publisher-system" name="gz::sim::systems::PosePublisher">
        <publish_link_pose>false</publish_link_pose>
        <publish_model_pose>false</publish_model_pose>
        <publish_nested_model_pose>true</publish_nested_model_pose>
        <update_frequency>{STATE_RATE}</update_frequency>
      </plugin>"""
