"""The options of a request, as they travel in a `frame_id`."""

import numpy as np
import pytest

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.ros.common.run_options import RunOptions


def test_options_come_back_as_they_were_sent():
    options = RunOptions.checked("grasp", np.int64(2), {'a "b"': np.arange(7) / 3}, 0.5)
    assert RunOptions.from_frame(options.to_frame()) == options
    assert RunOptions().to_frame() == ""
    assert RunOptions.from_frame("after:grasp") == RunOptions(after="grasp")
    assert RunOptions.from_frame("panda_link0") is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "JSON object"),
        ("[1]", "JSON object"),
        ('{"pace": 2}', "pace"),
        ('{"retries": -1}', "retries must be 0 or more"),
        ('{"retries": 1.5}', "retries must be"),
        ('{"speed": "fast"}', "speed must be a number"),
        ('{"objects": [1]}', "objects must be"),
        ('{"objects": {"block": [1, 2, 3]}}', "'block' needs x y z qx qy qz qw"),
    ],
)
def test_malformed_options_are_refused_with_the_cause(text, cause):
    with pytest.raises(PlanError, match=cause) as refusal:
        RunOptions.from_frame(f"options:{text}")
    assert refusal.value.code is Code.INVALID_REQUEST
