"""The whole way from a publisher in another process to a plan."""

import numpy as np
from scipy.spatial import KDTree
from std_srvs.srv import Trigger
from support.pose_source import running_recorder
from support.ros import start_node, unique_namespace, wait_until
from support.skills import QUICK

from riem_lfd_ros import load_demonstrations, train
from riem_lfd_ros.demonstrations.synthetic import BASE_FRAME, TOOL_FRAME, cup_around_post
from riem_lfd_ros.geometry.poses import pose_distance


def test_recordings_train_a_skill_that_has_their_frames_and_plans(tmp_path):
    namespace = unique_namespace()
    with (
        start_node("support.pose_source", namespace=namespace),
        running_recorder(tmp_path, namespace, tool_frame=TOOL_FRAME) as recorder,
    ):
        for _ in range(3):
            recorder.start()
            wait_until(lambda: recorder.probe.call(Trigger, "play").success, 120, "the motion")
            recorder.wait_for_samples(1)
            assert recorder.call("stop").success
            recorder.probe.call(Trigger, "next")
            recorder.start()  # this one may hold the arm's leap back to the start
            recorder.wait_for_samples(10)
            assert recorder.call("discard").success

    shown = cup_around_post(8)[:6:2]
    demos = load_demonstrations([tmp_path])
    for demo, original in zip(demos, shown, strict=True):
        np.testing.assert_allclose(demo.poses[[0, -1]], original.poses[[0, -1]], atol=1e-9)

    skill = train(demos, settings=QUICK, progress=False)
    assert (skill.base_frame, skill.tool_frame) == (BASE_FRAME, TOOL_FRAME)
    start, goal = shown[0].poses[[0, -1]]
    plan = skill.plan(start, goal)
    assert pose_distance(np.r_[plan.positions[-1], plan.quaternions[-1]], goal) < 1e-6
    positions = np.concatenate([demo.poses[:, :3] for demo in shown])
    assert KDTree(positions).query(plan.positions)[0].max() < 0.04
