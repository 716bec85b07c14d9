import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from riem_lfd_ros.demonstrations.synthetic import BLOCK_SIZE, block_on_target


def quarter_turns(first, second, turn=None):
    between = Rotation.from_quat(first[3:]).inv() * Rotation.from_quat(second[3:])
    return (between * (turn or Rotation.identity())).as_rotvec()[2] / (np.pi / 2)


@settings(max_examples=4)
@given(st.integers(0, 1000))
def test_the_block_is_taken_by_every_side_and_ends_square_on_its_target(seed):
    sides = set()
    for demo in block_on_target(seed=seed):
        block, target = demo.objects["block"], demo.objects["target"]
        held = demo.gripper < BLOCK_SIZE + 1e-9
        assert demo.poses[held, :3] == pytest.approx(block[held, :3], abs=0.003)
        assert block[-1, :3] - target[-1, :3] == pytest.approx([0, 0, BLOCK_SIZE / 2], abs=0.003)
        turns = quarter_turns(target[-1], block[-1])
        assert turns == pytest.approx(round(turns), abs=0.04)
        upright = Rotation.from_quat([1, 0, 0, 0])
        sides.add(round(quarter_turns(block[0], demo.poses[held][0], upright)) % 4)
    assert sides == {0, 1, 2, 3}
