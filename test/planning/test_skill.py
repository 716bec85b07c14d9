"""What `Skill` promises of itself, whatever it plans."""

import numpy as np
import pytest
from support.skills import example_skill

from riem_lfd_ros import Code, PlanError

SKILL = example_skill()


def test_writing_to_a_key_pose_leaves_the_skill_as_it_was():
    before = SKILL.plan().poses[-1]
    SKILL.key_poses[-1].pose[:3] += 0.01
    np.testing.assert_array_equal(SKILL.plan().poses[-1], before)


def test_nothing_is_left_to_do_from_the_last_key_pose():
    with pytest.raises(PlanError) as refusal:
        SKILL.plan("end")
    assert refusal.value.code == Code.COMPLETE == "complete"
