"""What the recordings agree on survives in every kind of plan."""

from contextlib import suppress

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from support.motions import shown, taught

from benchmarks import fine_tasks as fine
from benchmarks.fine_tasks import HOLE
from benchmarks.promises import Judge
from riem_lfd_ros import Code, PlanError, Sphere, Stepper, train
from riem_lfd_ros.geometry.poses import pose_distance, resample

pytestmark = pytest.mark.slow


def positions(plan):
    return plan.sample(200).positions


def apart(points, path):
    """Return how far each of some positions lies from a path of poses."""
    return KDTree(resample(path, 5000)[:, :3]).query(points)[0]


def key(skill, name):
    return next(key.pose for key in skill.key_poses if key.name == name)


def yaw(plan):
    turns = Rotation.from_quat(plan.sample(50).quaternions)
    return np.degrees((turns[1:] * turns[:-1].inv()).as_rotvec()[:, 2].sum())


def off_the_arc(points):
    """Return the distance of the points from the door's arc, after they first reach its handle."""
    arc = np.array([fine.door_at(u)[:3] for u in np.linspace(0, 1, 3000)])
    first, last = (np.linalg.norm(points - end, axis=1).argmin() for end in arc[[0, -1]])
    return KDTree(arc).query(points[first : last + 1])[0].max()


@pytest.mark.parametrize("task", [fine.pressing, fine.writing, fine.stirring])
def test_the_whole_skill_keeps_each_detail_to_a_millimetre_and_the_pace(task):
    skill, shown = taught(task), task(0)
    plan, touching = skill.plan(), shown.poses[shown.poses[:, 2] < HOLE[2] + 0.005, :3]
    points = positions(plan)
    assert apart(touching, plan.poses).max() < 0.001
    assert apart(points[points[:, 2] < HOLE[2] + 0.005], shown.poses).max() < 0.001
    assert plan.duration == pytest.approx(shown.times[-1], rel=0.25)
    assert Judge(skill).broken(plan, plan.poses[0], plan.poses[-1]) == []


def test_every_lap_is_done_with_no_stop():
    dense = taught(fine.stirring).plan().sample(200)
    low = dense.positions[:, 2] < HOLE[2] + 0.001
    angle = np.unwrap(np.arctan2(*(dense.positions[low] - HOLE[:3]).T[[1, 0]]))
    assert angle[-1] == pytest.approx(8 * np.pi, abs=0.1)
    assert np.linalg.norm(dense.velocities[low], axis=1)[abs(angle - 4 * np.pi) < 11].min() > 0.02


@pytest.mark.parametrize("way", [(0.02, 0), (-0.014, 0.014), (0, -0.02)])
def test_a_moved_goal_is_entered_straight(way):
    skill = taught(fine.inserting)
    start, goal = key(skill, "grasp"), key(skill, "release") + np.r_[way, np.zeros(5)]
    plan = skill.plan(start, goal)
    for end, points in ((goal, positions(plan)[::-1]), (start, positions(plan))):
        near = points[: np.argmax(points[:, 2] > end[2] + 0.02)]
        assert np.linalg.norm(near[:, :2] - end[:2], axis=1).max() < 0.0015
    assert Judge(skill).broken(plan, start, goal) == []


def test_a_stepper_enters_a_moved_goal_straight():
    skill = taught(fine.inserting)
    stepper, goal = Stepper(skill, "grasp"), key(skill, "release") + 0.02 * np.eye(7)[0]
    stepper.set_goal("release")
    for _ in range(1200):
        stepper.step()
    stepper.set_goal(goal)
    points = np.array([stepper.step().pose[:3] for _ in range(8000)])
    assert stepper.status == "arrived"
    assert (
        np.linalg.norm(points[points[:, 2] < goal[2] + 0.02, :2] - goal[:2], axis=1).max() < 0.0015
    )


def test_a_start_that_is_a_little_off_is_put_right_first_and_slowly():
    skill = taught(fine.inserting)
    dense = skill.plan(key(skill, "grasp") + 0.004 * np.eye(7)[1], after="grasp").sample(200)
    off = np.linalg.norm(dense.positions[:, :2] - fine.PICK[:2], axis=1)
    inside = np.argmax(off < 0.0015)
    assert inside > 0
    assert dense.positions[:inside, 2].max() < fine.PICK[2] + 0.001
    assert np.linalg.norm(dense.velocities[:inside], axis=1).max() <= 0.011


def test_a_ball_beside_a_door_s_arc_is_refused_by_naming_the_widening():
    skill, ball = taught(fine.opening), Sphere(fine.door_at(0.5)[:3] + 0.025 * fine.UP[:3], 0.01)
    assert off_the_arc(positions(skill.plan())) < 0.001
    with pytest.raises(PlanError, match=r"^the recordings leave too little room") as refusal:
        skill.plan(obstacles=[ball])
    assert refusal.value.code == Code.BLOCKED
    assert refusal.value.details["widen"][:2] == ["grasp", "release"]
    wide = skill.with_settings(widen=[refusal.value.details["widen"]])
    plan = wide.plan(obstacles=[ball])
    assert Judge(wide).broken(plan, plan.poses[0], plan.poses[-1], [ball]) == []


def test_a_detour_never_leaves_a_door_s_arc():
    skill, random = taught(fine.opening), np.random.default_rng(0)
    for gap in np.linspace(0.028, 0.04, 12):
        way = random.normal(size=3)
        centre = fine.door_at(random.uniform(0.2, 0.8))[:3] + gap * way / np.linalg.norm(way)
        with suppress(PlanError):
            assert off_the_arc(positions(skill.plan(obstacles=[Sphere(centre, 0.01)]))) < 0.002


def test_a_detour_goes_along_a_board_and_never_into_it():
    skill, solved = taught(fine.wiping), 0
    for aside in (0.0, 0.01, 0.02, 0.027):
        above = np.sqrt(0.033**2 - aside**2) * fine.NORMAL
        ball = Sphere(fine.on_board(0.006 - aside, -0.055)[:3] + above, 0.01)
        assert skill.first_contact(skill.plan(), [ball])
        with suppress(PlanError):
            plan = skill.plan(obstacles=[ball])
            assert ((positions(plan) - fine.BOARD) @ fine.NORMAL).min() > -0.002
            solved += 1
    assert solved


def test_a_detour_succeeds_where_the_recordings_left_room():
    skill = taught(fine.inserting)
    free = skill.plan("grasp", "release")
    middle = free.positions[np.abs(free.positions[:, 1] - 0.025).argmin()]
    ball = [Sphere(middle - 0.031 * fine.UP[:3], 0.01)]
    assert skill.first_contact(free, ball)
    plan = skill.plan(obstacles=ball)
    assert Judge(skill).broken(plan, plan.poses[0], plan.poses[-1], ball) == []


def test_a_cap_turns_the_way_that_was_shown_also_via_its_key_poses():
    skill = taught(fine.unscrewing, 3)
    names = [key.name for key in skill.key_poses]
    via = names[names.index("grasp") + 1 : -1]
    for plan in (skill.plan(), skill.plan("grasp", "end", via=via)):
        assert yaw(plan) == pytest.approx(400, abs=2)


def test_the_gripper_works_where_the_moving_fingers_took_hold_and_let_go():
    demo, plan = fine.teleoperating(0), taught(fine.teleoperating).plan()
    places = demo.poses[np.flatnonzero(demo.gripper < 0.021)[[0, -1]]]
    acts = plan.at([stop.time for stop in plan.stops if stop.name in ("grasp", "release")])
    assert pose_distance(acts.poses, places).max() < 0.003


def test_the_networks_plan_round_a_loop_that_one_recording_leaves_open():
    corners = [(0.4, 0, 0.2), (0.6, 0, 0.2), (0.6, 0.2, 0.2), (0.4, 0.2, 0.2), (0.4, 0.05, 0.2)]
    skill = train([shown(*((*corner, 0) for corner in corners))], progress=False)
    plan = skill.plan([0.42, 0, 0.2], [0.4, 0.07, 0.2])
    assert plan.source == "node"
    assert plan.positions[:, 0].max() > 0.599
    assert skill.plan().source == "mean"
