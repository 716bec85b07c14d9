"""Reading a URDF."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.arm import BASE, HOME, JOINTS, TOOL, VELOCITY, line, panda

import riem_lfd_ros
from riem_lfd_ros.errors import SettingsError
from riem_lfd_ros.execution.follower.joint_solver import JointSolver
from riem_lfd_ros.execution.follower.solver import Start
from riem_lfd_ros.execution.protocol import ExecutionRequest
from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.robot import kernels
from riem_lfd_ros.robot.arm import MAX_URDF_BYTES, Arm
from riem_lfd_ros.robot.settings import FollowerSettings

BALL = '<collision><geometry><sphere radius="0.03"/></geometry></collision>'


def gantry(shape=BALL):
    """Three slides and an endless wrist, on a turned stand. Its kinematics have a closed form."""
    text = '<robot name="gantry"><link name="world"/><link name="link0"/>'
    text += '<joint name="stand" type="fixed"><parent link="world"/><child link="link0"/>'
    text += '<origin xyz="1 2 3" rpy="0 0 1"/></joint>'
    for index, axis in enumerate(["1 0 0", "0 1 0", "0 0 1"] * 2):
        text += f"""<link name="link{index + 1}">{shape}</link>
        <joint name="axis{index}" type="{"prismatic" if index < 3 else "continuous"}">
          <parent link="link{index}"/><child link="link{index + 1}"/><axis xyz="{axis}"/>
          <limit lower="-1" upper="1" velocity="1" effort="1"/></joint>"""
    return text + "</robot>"


def test_the_pandas_chain_limits_and_tool_point():
    arm = panda()
    assert list(arm.joint_names) == JOINTS and np.array_equal(arm.max_velocity, VELOCITY)
    height = 0.333 + 0.316 + 0.384 - 0.107 - 0.1034
    assert arm.pose(np.zeros(7))[:3] == pytest.approx([0.088, 0, height])


def test_an_endless_finger_that_mimics_another_needs_no_limit():
    finger = """<link name="finger"/><joint name="finger" type="continuous">
    <parent link="link6"/><child link="finger"/><mimic joint="axis5"/></joint></robot>"""
    assert len(Arm(gantry().replace("</robot>", finger), "link0", "link6").joint_names) == 6


def test_the_jacobian_is_the_derivative_of_the_pose():
    columns = [panda().error(HOME, panda().pose(HOME + 1e-7 * step)) for step in np.eye(7)]
    assert np.transpose(columns) / 1e-7 == pytest.approx(panda().jacobian(HOME), abs=1e-6)


@given(st.booleans(), st.integers(0, 2**32))
def test_the_compiled_kinematics_agree_with_pinocchio(slides, seed):
    slanted = gantry().replace('"0 1 0"', '"0 -0.6 0.8"').replace('"0 0 1"/><', '"0 0 -1"/><')
    arm = Arm(slanted, "link0", "link6") if slides else panda()
    chain = kernels.Chain(
        arm.placements, arm.sliding, arm.lower, arm.upper, 0.0, 0 * arm.lower, 0.0
    )
    random, count = np.random.default_rng(seed), len(arm.lower)
    joints, other = random.uniform(-1, 1, (2, count))
    jacobian, error, change = np.zeros((6, count)), np.zeros(6), np.zeros(count)
    kernels.pose_error(kernels.locate(chain, joints, jacobian), arm.pose(other), error)
    assert jacobian == pytest.approx(arm.jacobian(joints), abs=1e-12)
    assert error == pytest.approx(arm.error(joints, arm.pose(other)), abs=1e-9)
    least = arm.least_singular_value(joints)
    assert not kernels.add_least_change(jacobian, error, -((1.01 * least) ** 2), change)
    assert kernels.add_least_change(jacobian, error, 0.0, change)
    assert change == pytest.approx(np.linalg.pinv(jacobian) @ error, rel=1e-5, abs=1e-6)


def test_another_robot_moves_in_its_own_base_frame_and_turns_without_end():
    arm = Arm(gantry(), "link0", "link6")
    joints = np.array([0.2, 0.3, 0.4, 0, 0, 0])
    pose = arm.pose(joints)
    assert pose_distance(pose, np.array([0.2, 0.3, 0.4, 0, 0, 0, 1])) < 1e-12
    request = ExecutionRequest(1, "link0", "link6", line(pose, (0.1, 0.2, 0.3), 3.0, (0, 0, 7.0)))
    solver = JointSolver(FollowerSettings(), arm, [5.0], [500.0])
    motion = solver.solve(request, Start.at_rest(pose, joints), ())
    assert motion.joints.positions[-1] == pytest.approx([0.3, 0.5, 0.7, 0, 0, 7.0], abs=1e-8)
    assert 0.8 < motion.joints.velocities[:, 5].max() <= 1.0


def test_a_file_as_windows_saves_it_reads_the_same(tmp_path):
    path = tmp_path / "gantry.urdf"
    path.write_text('<?xml version="1.0"?>\n' + gantry(), "utf-8-sig", newline="\r\n")
    assert len(Arm.load(path, "link0", "link6").joint_names) == 6


def test_the_public_arm_takes_text_or_the_name_of_a_file(tmp_path):
    path, frames = tmp_path / "gantry.urdf", {"base_frame": "link0", "tool_frame": "link6"}
    path.write_text(gantry())
    loaded = riem_lfd_ros.Arm.load(str(path), **frames)
    assert loaded.joint_names == riem_lfd_ros.Arm(gantry(), **frames).joint_names
    for mistake in (path, str(path)):
        with pytest.raises(SettingsError, match=r"Arm\.load reads a file"):
            riem_lfd_ros.Arm(mistake, **frames)


def test_without_pinocchio_only_the_arm_is_missing_and_says_what_to_install():
    program = (
        "import sys; sys.modules['pinocchio'] = None; import riem_lfd_ros;"
        "print('Arm' in riem_lfd_ros.__all__, riem_lfd_ros.Box); from riem_lfd_ros import Arm"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=False
    )
    assert done.stdout.startswith("False <class")
    assert "ImportError: Arm needs Pinocchio: install" in done.stderr


MESH = '<collision><geometry><mesh filename="package://lost/a.stl"/></geometry></collision>'
XACRO = '<robot xmlns:xacro="http://www.ros.org/wiki/xacro"><xacro:include/></robot>'


@pytest.mark.parametrize(
    ("text", "frames", "words"),
    [
        ("", (BASE, TOOL), "cannot be read as XML"),
        ("<html/>", (BASE, TOOL), "does not describe a robot"),
        (XACRO, (BASE, TOOL), "run xacro"),
        (" " * (MAX_URDF_BYTES + 1), (BASE, TOOL), "over the limit"),
        (gantry(), ("link0", "hand"), "no link 'hand'; choose from world, link0"),
        (gantry(), ("link6", "link0"), "at least 6 joints"),
        (gantry(""), ("link0", "link6"), "no <collision> shapes"),
        (gantry(MESH), ("link0", "link6"), "package://lost/a.stl"),
        (gantry().replace('velocity="1"', 'velocity="0"'), ("link0", "link6"), "axis0 needs"),
    ],
    ids=range(9),
)
def test_a_urdf_that_cannot_be_used_is_refused_by_name(tmp_path, text, frames, words):
    path = tmp_path / "robot.urdf"
    path.write_text(text)
    with pytest.raises(SettingsError, match=r"robot\.urdf") as caught:
        Arm.load(path, *frames)
    assert words in str(caught.value)
