"""A push that is taught with the recorder, in which nothing is grasped."""

import numpy as np
import pytest
from support.gazebo import require_gazebo
from support.pushing import PushingTable, push, push_layout, teach_push

pytestmark = pytest.mark.gazebo


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    require_gazebo()
    with PushingTable(tmp_path_factory.mktemp("pushing")) as table:
        yield table


def test_the_block_is_pushed_onto_its_target_in_a_direction_that_was_not_shown(running):
    skill = teach_push(running)
    assert not any(stage.grasp for stage in skill.key_poses)
    result = push(running, push_layout(np.random.default_rng(1), np.radians(-110)))
    assert result.placed and result.outcome.verified, result
