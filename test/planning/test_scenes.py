"""Plans in scenes that nobody showed."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.motions import displaced, learn
from support.scenes import ABOVE, HOME, at, beside, fetch, layout, recording, slotting, tool_at

from benchmarks.promises import Judge
from riem_lfd_ros import Code, PlanError, Skill, Stepper
from riem_lfd_ros.files import example_skill_directory
from riem_lfd_ros.geometry.poses import angle_between, pose_distance
from riem_lfd_ros.geometry.transforms import compose, invert
from riem_lfd_ros.planning.stopping import stop_along

pytestmark = pytest.mark.slow
TOOL = tool_at(HOME)
PLACES = layout(100)
OBJECTS = {name: at(place) for name, place in PLACES.items()}
GRASP, RELEASE = (
    tool_at(beside(PLACES["part"], 0.03)),
    tool_at(beside(PLACES["slot"], 0.03, z=0.01)),
)
SIDEWAYS = np.array([0.06, 0, 0, 0, 0, 0, 0])


def stop_at(plan, name):
    return next(stop for stop in plan.stops if stop.name == name)


def pose_at(plan, name):
    return plan.at(stop_at(plan, name).time).poses[0]


def kept(plan, start):
    return Judge(Skill(plan.scene.model)).broken(plan, start, plan.poses[-1]) == []


def comes_straight_down(plan, name):
    poses = plan.at(np.linspace(0, stop_at(plan, name).time, 2000)).poses
    near = poses[poses[:, 2] < poses[-1, 2] + 0.05]
    near = near[np.linalg.norm(near[:, :2] - poses[-1, :2], axis=1) < 0.03]
    return np.linalg.norm(near[:, :2] - poses[-1, :2], axis=1).max() < 0.002


def refusal(*request, **options):
    with pytest.raises(PlanError) as caught:
        slotting().plan(*request, **options)
    return caught.value


@given(st.integers(10, 10_000), st.floats(0, 0.1), st.floats(-0.1, 0.1))
def test_the_task_is_done_as_shown_wherever_the_objects_lie(seed, raised, aside):
    places = layout(seed, yaw=3.0)
    places["slot"][2] += raised
    tool = tool_at(HOME + np.array([aside, aside, aside, 5 * aside]))
    plan = slotting().plan(tool, objects={name: at(place) for name, place in places.items()})
    assert [stop.name for stop in plan.stops] == ["start", "grasp", "release", "end"]
    assert pose_distance(pose_at(plan, "grasp"), tool_at(beside(places["part"], 0.03))) < 0.002
    release = tool_at(beside(places["slot"], 0.03, z=0.01))
    assert pose_distance(pose_at(plan, "release"), release) < 0.003
    assert comes_straight_down(plan, "grasp") and comes_straight_down(plan, "release")
    assert kept(plan, tool)


def test_the_networks_make_the_path():
    skill = Skill.load(example_skill_directory().with_name("block_on_target"))
    objects = {name: pose + SIDEWAYS for name, pose in skill.model.objects.items()}
    assert skill.plan("start", "grasp", objects=objects).source == "node"
    assert slotting().plan(TOOL, objects=OBJECTS).source == "mean"


def test_the_part_is_placed_and_not_the_tool():
    askew = compose(OBJECTS["part"], at([0.008, -0.005, 0, 0.1]))
    plan = slotting().plan(GRASP, objects=OBJECTS | {"part": askew}, after="grasp")
    placed = compose(pose_at(plan, "release"), compose(invert(GRASP), askew))
    assert pose_distance(placed, at(beside(PLACES["slot"], z=0.01))) < 0.002
    assert kept(plan, GRASP)


def test_a_part_that_cannot_be_seen_in_the_hand_is_taken_to_sit_as_shown():
    plan = slotting().plan(GRASP, objects={"slot": OBJECTS["slot"]}, after="grasp")
    assert pose_distance(pose_at(plan, "release"), RELEASE) < 0.003
    lifted = plan.at(np.linspace(0, 2, 200)).positions
    assert np.abs(lifted[lifted[:, 2] < 0.06, :2] - GRASP[:2]).max() < 0.002


@settings(max_examples=25)
@given(st.sampled_from(["grasp", "release"]), st.floats(0.02, 0.98), st.floats(0, 1))
@example("release", 0.6875, 1.0)
def test_a_replan_follows_an_object_that_moved_on_the_way(heading, share, size):
    first = slotting().plan(TOOL, objects=OBJECTS)
    began = stop_at(first, "grasp").time if heading == "release" else 0.0
    state = first.state_at(time := began + share * (stop_at(first, heading).time - began))
    name, after = ("part", "start") if heading == "grasp" else ("slot", "grasp")
    moved = {name: OBJECTS[name] + size * SIDEWAYS}
    try:
        plan = slotting().plan(state, objects=moved, after=after, previous=first)
    except PlanError as refusal:  # too fast for the turn, so the tool stops on the old plan first
        assert refusal.code is Code.LIMITS and np.linalg.norm(state.velocity[:3]) > 0.15
        brake = stop_along(first, time, slotting().settings.planning)
        state = brake.state_at(brake.duration)
        plan = slotting().plan(state, objects=moved, after=after, previous=first)
    assert pose_distance(pose_at(plan, heading), pose_at(first, heading) + size * SIDEWAYS) < 1e-6
    assert plan.positions[:, 2].min() > 0.015
    assert plan.positions[:, 2].max() < first.positions[:, 2].max() + 0.03
    assert kept(plan, state)


def test_a_tool_that_is_already_coming_down_goes_on():
    above = GRASP + 0.03 * np.eye(7)[2]
    plan = slotting().plan(above, objects=OBJECTS)
    assert (
        plan.at(np.linspace(0, stop_at(plan, "grasp").time)).positions[:, 2].max() < above[2] + 1e-3
    )


def test_from_a_low_start_the_way_does_not_sag():
    low = tool_at([0.25, -0.3, 0.03, 0])
    plan = slotting().plan(low, "grasp", objects=OBJECTS)
    assert plan.positions[:, 2].min() > 0.018


def test_objects_are_needed_and_named():
    skill = slotting()
    assert skill.objects == ("part", "slot")
    assert [(key.anchor, key.carried) for key in skill.key_poses] == [
        ("", ""),
        ("part", "part"),
        ("slot", ""),
        ("slot", ""),
    ]
    for error in (
        refusal(),
        refusal(TOOL, "grasp"),
        refusal(TOOL, objects={"slot": OBJECTS["slot"]}),
    ):
        assert (error.code, error.details["object"]) == (Code.OBJECT_MISSING, "part")
    with pytest.raises(PlanError, match="'part'"):
        skill.plan_batch([TOOL], [GRASP])


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"nut": OBJECTS["part"]}, Code.OBJECT_UNKNOWN),
        ({"slot": OBJECTS["slot"] + 12 * SIDEWAYS}, Code.OBJECT_TOO_FAR),
        ({"slot": displaced(OBJECTS["slot"], [0, 0, 0, 0.045, 0, 0])}, Code.OBJECT_TILTED),
        ({"slot": OBJECTS["slot"] * np.nan}, Code.INVALID_REQUEST),
        ({"slot": OBJECTS["slot"][:3]}, Code.INVALID_REQUEST),
    ],
)
def test_an_object_that_cannot_be_used_is_refused_by_name(change, code):
    error = refusal(TOOL, objects=OBJECTS | change)
    assert error.code == code
    assert next(iter(change)) in str(error)


def test_a_part_that_is_not_in_the_hand_is_refused():
    lifted = GRASP + 0.1 * np.eye(7)[2]
    assert refusal(lifted, objects=OBJECTS, after="grasp").code == Code.OBJECT_LOST


def test_a_tool_far_from_every_start_is_refused():
    assert refusal(TOOL + 10 * SIDEWAYS, objects=OBJECTS).code == Code.OUT_OF_REACH


def test_the_way_to_the_start_never_follows_the_old_places():
    assert slotting().plan_to_start(slotting().key_poses[1].pose).source == "straight"


def test_a_saved_skill_plans_the_same(tmp_path):
    slotting().save(tmp_path / "skill")
    plans = [
        skill.plan(TOOL, objects=OBJECTS) for skill in (slotting(), Skill.load(tmp_path / "skill"))
    ]
    np.testing.assert_array_equal(*(plan.table() for plan in plans))


def test_a_stepper_follows_an_object():
    stepper = Stepper(slotting(), TOOL)
    stepper.set_goal("grasp")
    stepper.step()
    assert (stepper.status, stepper.refusal.code) == ("blocked", Code.OBJECT_MISSING)
    stepper.set_objects(OBJECTS)
    poses = [stepper.step().pose for _ in range(700)]
    stepper.set_objects({"part": OBJECTS["part"] + SIDEWAYS})
    while stepper.status == "moving":
        poses.append(stepper.step().pose)
    assert stepper.status == "arrived"
    assert pose_distance(poses[-1], GRASP + SIDEWAYS) < 0.002
    assert np.linalg.norm(np.diff(poses, 2, axis=0)[:, :3], axis=1).max() < 1.001e-6


@pytest.fixture(scope="module")
def cubing():
    def demo(seed):
        places = layout(seed, yaw=0.7)
        steps = [HOME, *fetch("part", places["part"], places["slot"])]
        places["part"] = places["part"] + [0, 0, 0, seed * np.pi / 2]
        return replace(recording(steps, places, seed), tool_frame="panda_hand_tcp")

    return learn([demo(seed) for seed in range(4)])


@given(st.integers(10, 10_000))
def test_of_symmetric_variants_the_wrist_turns_least(cubing, seed):
    objects = {name: at(place) for name, place in layout(seed, yaw=np.pi).items()}
    plan = cubing.plan(TOOL, objects=objects)
    poses = np.array([TOOL, pose_at(plan, "grasp"), pose_at(plan, "release")])
    assert angle_between(poses[1:, 3:], poses[:-1, 3:]).max() < np.radians(46)
    turns = angle_between(plan.quaternions[1:], plan.quaternions[:-1]).sum()
    assert turns < np.radians(200)


@given(st.floats(-3, 3), st.floats(-3, 3))
def test_the_open_fingers_keep_off_a_neighbour(cubing, yaw, bearing):
    part = np.array([0.45, -0.05, 0.02, yaw])
    slot = part + 0.07 * np.array([np.cos(bearing), np.sin(bearing), 0, 0])
    plan = cubing.plan(TOOL, objects={"part": at(part), "slot": at(slot)})
    across, along = np.abs(compose(invert(pose_at(plan, "grasp")), at(slot))[:2])
    assert across > along - 0.01


def test_a_way_is_found_between_ends_that_a_scene_has_parted():
    there_and_back = [HOME, *fetch("part", PLACES["part"], PLACES["slot"]), HOME]
    skill = learn([recording(there_and_back, {}, seed) for seed in range(2)])
    end = TOOL + SIDEWAYS / 2
    plan = skill.plan("start", "end", at={"end": end})
    assert pose_distance(plan.poses[-1], end) < 1e-6


def test_the_other_variants_can_be_asked_for(cubing):
    grasps = [pose_at(cubing.plan(TOOL, objects=OBJECTS, variant=k), "grasp") for k in range(4)]
    apart = angle_between(np.array(grasps)[1:, 3:], grasps[0][3:])
    np.testing.assert_allclose(np.degrees(apart), [90, 90, 180], atol=0.5)
    with pytest.raises(PlanError) as caught:
        cubing.plan(TOOL, objects=OBJECTS, variant=16)
    assert caught.value.code == Code.KINEMATICS


@pytest.fixture(scope="module")
def plain():
    steps = [HOME, *fetch("part", PLACES["part"], PLACES["slot"])]
    return learn([recording(steps, {}, seed) for seed in range(3)])


@given(st.floats(-0.15, 0.15), st.floats(-0.1, 0.1), st.floats(-2, 2))
def test_a_key_pose_of_a_skill_without_objects_can_be_moved(plain, x, y, yaw):
    grasp = tool_at(PLACES["part"] + [x, y, 0, yaw])
    plan = plain.plan(at={"grasp": grasp})
    assert pose_distance(pose_at(plan, "grasp"), grasp) < 1e-6
    for key in plain.key_poses[2:]:
        assert pose_distance(pose_at(plan, key.name), key.pose) < 1e-6
    assert comes_straight_down(plan, "grasp")
    assert kept(plan, plain.key_poses[0].pose)


def test_with_at_the_pose_never_decides_and_nothing_is_moved_without_bounds(plain):
    above = tool_at(PLACES["slot"] + ABOVE)
    assert plain.plan(above, at={"grasp": GRASP}).stops[1].name == "grasp"
    for request, code in (
        ({"at": {"grasp": GRASP + 12 * SIDEWAYS}}, Code.OUT_OF_REACH),
        ({"at": {"grip": GRASP}}, Code.INVALID_REQUEST),
        ({"objects": OBJECTS}, Code.OBJECT_UNKNOWN),
    ):
        with pytest.raises(PlanError) as caught:
            plain.plan(**request)
        assert caught.value.code == code


def step_until_settled(stepper, seen=None, limit=4000):
    for _ in range(limit):
        if seen is not None:
            stepper.set_objects(seen())
        stepper.step(0.01)
        if stepper.status != "moving":
            break
    return stepper.status


def at_the_grasp():
    stepper = Stepper(slotting(), TOOL)
    stepper.set_objects(OBJECTS)
    stepper.set_goal("grasp")
    assert step_until_settled(stepper) == "arrived"
    return stepper


def test_a_stepper_arrives_through_noise_and_wrong_detections():
    stepper, random = Stepper(slotting(), TOOL), np.random.default_rng(0)
    stepper.set_objects(OBJECTS)
    stepper.set_goal("grasp")

    def seen():
        poses = {n: displaced(pose, random.normal(0, 1e-4, 6)) for n, pose in OBJECTS.items()}
        return poses | {"part": poses["part"] + random.normal(0, 2) * SIDEWAYS * wild()}

    def wild():
        return random.random() < 0.02

    assert step_until_settled(stepper, seen, 1000) == "arrived"
    assert pose_distance(stepper.state.pose, GRASP) < 0.002


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_a_stepper_that_has_arrived_follows_its_object_however_often_it_moves(seed):
    stepper, random = at_the_grasp(), np.random.default_rng(seed)
    for _ in range(12):
        place = PLACES["part"] + random.uniform(-1, 1, 4) * [0.08, 0.08, 0, 0.5]
        stepper.set_objects({"part": at(place)})
        assert step_until_settled(stepper) == "arrived", stepper.refusal
        assert pose_distance(stepper.state.pose, tool_at(beside(place, 0.03))) < 0.002


@pytest.mark.parametrize("name", ["part", "slot"])
def test_an_object_that_is_seen_too_low_never_leads_into_the_table(name):
    lowest = slotting().plan(TOOL, objects=OBJECTS).positions[:, 2].min()
    plan = slotting().plan(TOOL, objects=OBJECTS | {name: OBJECTS[name] - 0.009 * np.eye(7)[2]})
    assert plan.positions[:, 2].min() == pytest.approx(lowest, abs=1e-4)
    assert pose_distance(pose_at(plan, "release"), RELEASE) < 0.003
    for metres in (0.03, 0.45):
        error = refusal(TOOL, objects=OBJECTS | {name: OBJECTS[name] - metres * np.eye(7)[2]})
        assert (error.code, error.details["object"]) == (Code.BELOW_FLOOR, name)


def test_a_target_that_was_shown_on_a_shelf_may_stand_on_a_lower_one_but_not_under_the_table():
    def demo(seed):
        places = layout(seed)
        places["slot"][2] = 0.3
        return recording([HOME, *fetch("part", places["part"], places["slot"])], places, seed)

    def release_height(slot):
        objects = OBJECTS | {"slot": np.r_[OBJECTS["slot"][:2], slot, OBJECTS["slot"][3:]]}
        return pose_at(skill.plan(TOOL, objects=objects), "release")[2]

    skill = learn([demo(seed) for seed in range(3)])
    assert release_height(0.3) - release_height(0.1) == pytest.approx(0.2, abs=0.002)
    for height in (0.27, -0.05):
        with pytest.raises(PlanError, match="lower than its recordings"):
            release_height(height)


def test_an_object_whose_height_varied_may_go_lower_by_as_much():
    def demo(seed):
        places = layout(seed)
        places["slot"][2] = 0.1 + 0.02 * seed
        return recording([HOME, *fetch("part", places["part"], places["slot"])], places, seed)

    skill, slot = learn([demo(seed) for seed in range(3)]), PLACES["slot"] * [1, 1, 0, 1]
    plan = skill.plan(TOOL, objects=OBJECTS | {"slot": at(slot + np.eye(4)[2] * 0.06)})
    assert pose_at(plan, "release")[2] == pytest.approx(0.06, abs=0.002)
    with pytest.raises(PlanError, match="'slot' is 20 mm lower"):
        skill.plan(TOOL, objects=OBJECTS | {"slot": at(slot + np.eye(4)[2] * 0.04)})


def test_the_exact_identity_is_no_detection():
    assert refusal(TOOL, objects=OBJECTS | {"slot": np.eye(7)[6]}).code == Code.OBJECT_MISSING


def test_the_plan_as_shown_meets_the_key_poses(cubing):
    plan = cubing.plan_as_shown()
    for key in cubing.key_poses[1:]:
        assert pose_distance(pose_at(plan, key.name), key.pose) < 1e-6
