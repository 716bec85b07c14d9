import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.motions import learn, shown
from support.picking import picking
from support.skills import example_skill

from benchmarks.clearance import distances
from benchmarks.promises import Judge
from riem_lfd_ros import Box, Cylinder, PlanError, Sphere, Trajectory
from riem_lfd_ros.geometry import solids as geometry
from riem_lfd_ros.geometry.solids import NEAR as NEAR_GAP
from riem_lfd_ros.geometry.solids import Obstacles
from riem_lfd_ros.geometry.tool_shapes import sphere_centres
from riem_lfd_ros.planning.clearance import Clearances
from riem_lfd_ros.planning.kernels.solids import FAR as FAR_GAP
from riem_lfd_ros.planning.kernels.solids import closest, signed_distance

SKILL = example_skill()
JUDGE = Judge(SKILL)
START, END = (key.pose for key in SKILL.key_poses)
NEAR = Box((0.3, 0, 0.2), (0.2, 0.02, 0.4), name="near wall")
FAR = Box((0.6, 0, 0.2), (0.2, 0.02, 0.4), name="far wall")


def random_solid(random, centre):
    turn, size = Rotation.random(random_state=random).as_quat(), random.uniform(0.005, 0.05, 3)
    solids = Sphere(centre, size[0]), Box(centre, size, turn), Cylinder(centre, *size[:2], turn)
    return solids[random.integers(3)]


@given(st.integers(0, 10_000))
def test_the_compiled_distance_equals_the_closed_form(seed):
    random = np.random.default_rng(seed)
    solid, point = random_solid(random, random.normal(0, 0.02, 3)), random.normal(0, 0.03, 3)
    found = signed_distance(solid.row[None], 0, *point)
    assert found == pytest.approx(distances(solid, point), abs=1e-12)


@given(st.integers(0, 10_000), st.sampled_from([1, 8, 9, 64, 65, 600]))
def test_the_tree_finds_the_gap_that_trying_every_obstacle_finds(seed, count):
    random = np.random.default_rng(seed)
    scene = Obstacles(random_solid(random, c) for c in random.uniform(-0.4, 0.4, (count, 3)))
    solids = Clearances(SKILL.model, scene).anywhere().solids
    solids = solids._replace(zones=solids.zones[:0])
    for turn in Rotation.random(5, random_state=random).as_quat():
        pose = np.r_[scene[random.integers(count)].centre + random.normal(0, 0.1, 3), turn]
        centres, radii = sphere_centres(pose[None], solids.spheres)[0], solids.spheres[:, 3]
        gaps = [(distances(solid, centres) - radii).min() for solid in scene]
        index, gap, _ = closest(solids, tuple(pose))
        assert min(*gaps, FAR_GAP) - 1e-9 <= gap <= min(gaps) + 1e-9
        assert gap > FAR_GAP or gaps[index] == pytest.approx(gap)
        gap, _, solid = scene.nearest(
            lambda rows, c=centres, r=radii: geometry.distances(c, rows) - r[:, None]
        )
        assert min(*gaps, NEAR_GAP) - 1e-9 <= gap <= min(gaps) + 2e-5
        assert gap > NEAR_GAP or gaps[scene.index(solid)] == pytest.approx(gap)


def test_a_wall_of_20000_voxels_gives_the_other_side_of_the_post():
    centres = FAR.centre + 0.004 * (np.array(list(np.ndindex(50, 4, 100))) - [24.5, 1.5, 49.5])
    voxels = Box(FAR.centre, [0.004] * 3).copies_at(centres)
    assert SKILL.first_contact(SKILL.plan(obstacles=[NEAR]), voxels) is not None
    wall = Box(FAR.centre, (0.2, 0.016, 0.4))
    assert JUDGE.broken(SKILL.plan(obstacles=voxels), START, END, [wall]) == []


@pytest.mark.parametrize(("wall", "side"), [(NEAR, 1), (FAR, -1)])
@pytest.mark.parametrize("goal", [END, None], ids=["to a goal", "whole skill"])
def test_blocking_one_side_of_the_post_gives_the_other(wall, side, goal):
    plan = SKILL.plan(START, goal, obstacles=[wall])
    assert JUDGE.broken(plan, START, END, [wall]) == []
    assert side * (plan.positions[np.abs(plan.positions[:, 1]).argmin(), 0] - 0.45) > 0.1


def test_blocking_both_sides_is_refused_by_name():
    with pytest.raises(PlanError, match="no way through") as refusal:
        SKILL.plan(START, END, obstacles=[NEAR, Sphere((2, 2, 2), 0.1, name="moon"), FAR])
    assert all(name in str(refusal.value) for name in ("near wall", "far wall"))
    assert "moon" not in str(refusal.value)


def test_a_goal_in_an_obstacle_is_refused_by_name():
    with pytest.raises(PlanError, match="goal is inside cup"):
        SKILL.plan(START, END, obstacles=[Sphere(END[:3], 0.03, name="cup")])


def test_a_thin_wall_between_two_waypoints_is_seen():
    poses = np.array([[0, 0, 0, 0, 0, 0, 1.0], [1, 0, 0, 0, 0, 0, 1]])
    line = Trajectory(np.array([0.0, 1]), poses, np.eye(6)[[0, 0]], np.zeros((2, 6)))
    wall = Box((0.4, 0, 0), (0.0005, 1, 1))
    point = SKILL.with_settings(tool_radius=0, obstacle_margin=0)
    assert point.first_contact(line, [wall]) == (pytest.approx(0.4, abs=1e-3), wall)
    assert point.first_contact(line, [wall], since=0.5) is None


@pytest.mark.slow
def test_one_recording_leaves_no_room_for_a_detour_until_it_is_widened():
    demo = shown((0.4, -0.2, 0.2, 0), (0.4, 0.2, 0.2, 0))
    skill, pin = learn([demo]), [Sphere((0.4, 0, 0.2), 0.004)]
    with pytest.raises(PlanError, match=r"^the recordings leave .* --widen start end") as refusal:
        skill.plan(demo.poses[0], demo.poses[-1], obstacles=pin)
    for change in ({"widen": [refusal.value.details["widen"]]}, {"min_corridor_radius": 0.04}):
        wide = skill.with_settings(**change)
        plan = wide.plan(demo.poses[0], demo.poses[-1], obstacles=pin)
        assert Judge(wide).broken(plan, demo.poses[0], demo.poses[-1], pin) == []


@pytest.mark.slow
def test_a_blocked_leg_is_not_reached_by_doing_the_rest_of_the_task_backwards():
    skill, pin = picking(), [Sphere((0.4, -0.1, 0.2), 0.002, name="a pin")]
    assert skill.first_contact(skill.plan(), pin)
    with pytest.raises(PlanError, match=r"--widen start grasp .* a pin"):
        skill.plan(obstacles=pin)
    wide = skill.with_settings(min_corridor_radius=0.04)
    assert wide.plan(obstacles=pin).duration < 1.1 * wide.plan().duration


@pytest.mark.slow
@given(st.integers(0, 10_000))
def test_clutter_that_leaves_one_demonstration_clear_is_passed(seed):
    random = np.random.default_rng(seed)
    demo, poses = SKILL.demonstrations[seed % 8], np.concatenate(SKILL.demonstrations)
    centres = random.choice(poses, 40)[:, :3] + random.normal(0, 0.05, (40, 3))
    solids = [random_solid(random, centre) for centre in centres]
    solids = [solid for solid in solids if JUDGE.hand.gaps(solid, demo).min() > 0.002]
    start, goal = random.choice(demo, 2)
    assume(solids)
    plan = SKILL.plan(start, goal, obstacles=solids)
    assert JUDGE.broken(plan, start, goal, solids) == []
    assert SKILL.first_contact(plan, solids) is None


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: Sphere((0, 0, np.nan), 1), "centre"),
        (lambda: Sphere((0, 0, 0), -1), "above 0"),
        (lambda: Box((0, 0, 0), (1, 1)), "3 finite numbers"),
        (lambda: Cylinder((0, 0, 0), 1, 1, (0, 0, 0, 0)), "unit quaternion"),
        (lambda: SKILL.plan(obstacles=[(0, 0, 0, 1)]), "Sphere, Box or Cylinder"),
        (lambda: SKILL.plan(obstacles=NEAR), "must be a list"),
        (lambda: SKILL.plan(obstacles=[NEAR] * 20_001), "limit of 20000"),
    ],
)
def test_a_malformed_obstacle_is_refused(make, reason):
    with pytest.raises(PlanError, match=reason):
        make()
