import pytest
from hypothesis import given
from hypothesis import strategies as st

from riem_lfd_ros.demonstrations.gripper import GripperDescription
from riem_lfd_ros.errors import SettingsError

ROBOTIQ = GripperDescription(("knuckle",), 0.0, 0.8, 0.085)


def urdf(kind="prismatic", multiplier=1):
    return f"""<robot>
      <joint name="left" type="{kind}"><limit lower="0" upper="0.025"/></joint>
      <joint name="right" type="{kind}">
        <limit lower="0" upper="0.025"/><mimic joint="left" multiplier="{multiplier}"/>
      </joint>
    </robot>"""


def test_a_joint_that_grows_as_it_closes_gives_a_width_that_falls():
    widths = [ROBOTIQ.width(["elbow", "knuckle"], [2.0, angle]) for angle in (0.0, 0.4, 0.8)]
    assert widths == pytest.approx([0.085, 0.0425, 0.0])
    assert ROBOTIQ.width(["elbow"], [2.0]) is None


@given(st.floats(-2, 2), st.floats(0.01, 2), st.booleans(), st.floats(0, 0.14))
def test_a_commanded_position_reads_as_its_width(closed, travel, grows, width):
    gripper = GripperDescription(("a", "b"), closed + travel * (-1) ** grows, closed, 0.14)
    assert gripper.width("ab", [gripper.position(width)] * 2) == pytest.approx(width, abs=1e-9)


@pytest.mark.parametrize("joints", [["left"], ["left", "right"]])
@pytest.mark.parametrize("multiplier", [1, -1])
def test_a_mimic_finger_counts_once_whether_it_is_named_or_not(joints, multiplier):
    gripper = GripperDescription.from_urdf(joints, urdf(multiplier=multiplier))
    assert (gripper.stroke, gripper.position(0.04)) == pytest.approx((0.05, 0.02))


def test_a_urdf_describes_only_sliding_joints_that_it_has():
    assert GripperDescription.from_urdf(["jaw"], urdf()) is None
    for text in (urdf("revolute"), urdf(multiplier="two"), "<robot"):
        with pytest.raises(SettingsError, match="set gripper_open, gripper_closed and"):
            GripperDescription.from_urdf(["left"], text)


@pytest.mark.parametrize("count", [1, 2])
def test_a_franka_hand_is_found_with_or_without_its_second_finger(count):
    names = ["fr3_joint1", "fr3_finger_joint1", "fr3_finger_joint2"][: 1 + count]
    assert GripperDescription.franka(names).width(names, [1.0, 0.03, 0.03]) == pytest.approx(0.06)
    assert GripperDescription.franka([*names, "left_finger_joint1"]) is None
