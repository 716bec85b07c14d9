"""The bundled pick and place follows its objects, and nothing else."""

import numpy as np
import pytest
from support.arm import HOME, SECOND, panda
from support.workcell import BLOCK, Workcell, block_and_target, block_skill, lying

from riem_lfd_ros.errors import Code
from riem_lfd_ros.execution.coordinator.task import Purpose
from riem_lfd_ros.execution.status import State
from riem_lfd_ros.geometry.solids import Sphere
from riem_lfd_ros.geometry.transforms import compose, invert

pytestmark = pytest.mark.slow
X, Y, Z = np.eye(7)[:3]


def workcell(objects=None, **options):
    skill = block_skill()
    cell = Workcell(skill, skill.key_poses[0].pose, objects or block_and_target(), **options)
    cell.run(1.0)
    return cell


def begin(cell, **fields):
    """Ask and approve, and return the request once the arm is well under way."""
    asked, start = cell.ask(**fields), cell.bench.pose
    assert asked.state is State.PLANNED, asked
    cell.run(0.1)
    cell.execute()
    cell.run_until(lambda: np.linalg.norm(cell.bench.pose[:3] - start[:3]) > 0.02)
    return asked


def carry_on(cell):
    cell.run_until(lambda: cell.events and cell.bench.pose[2] > 0.1)


def assert_placed(cell, outcome, metres=0.002):
    assert outcome.succeeded, outcome
    assert [kind for kind, _ in cell.events][-2:] == ["grasp", "release"]
    on_target = compose(invert(cell.objects["target"]), cell.objects["block"])
    assert np.linalg.norm(on_target[:2]) < metres
    assert on_target[2] == pytest.approx(BLOCK / 2, abs=0.002 + metres)
    turn = np.degrees(2 * np.arctan2(on_target[5], on_target[6]))
    assert abs((turn + 45) % 90 - 45) < 2


def test_it_is_done_once_and_again_only_when_an_object_lies_elsewhere():
    cell = workcell()
    assert_placed(cell, cell.do())
    assert len(cell.sent) == 1 and cell.ask().code is Code.COMPLETE
    cell.objects["block"] = lying(0.6, -0.05, BLOCK / 2, 130)
    cell.run(0.2)
    assert_placed(cell, cell.do())


def test_an_object_that_is_missing_stale_or_unknown_is_refused_by_name():
    cell = workcell({"block": block_and_target()["block"]})
    refusals = [cell.ask(), cell.ask(objects={"nut": lying(0.5, 0, 0)})]
    cell.objects = block_and_target()
    cell.camera = lambda name, pose: pose if name == "target" else None
    cell.run(2.1)
    refusals += [cell.ask(), cell.ask(Purpose.GOAL, goal="grasp")]
    assert [(refusal.code, refusal.values["object"]) for refusal in refusals] == [
        (Code.OBJECT_MISSING, "target"),
        (Code.OBJECT_UNKNOWN, "nut"),
        (Code.OBJECT_STALE, "block"),
        (Code.OBJECT_STALE, "block"),
    ]
    assert not cell.sent


@pytest.mark.parametrize("name", ["block", "target"])
@pytest.mark.parametrize(("metres", "auto"), [(0.02, False), (0.06, True)])
def test_an_object_that_moves_in_mid_approach_is_followed(name, metres, auto):
    cell = workcell(auto=auto)
    asked = begin(cell)
    if name == "target":
        carry_on(cell)
    cell.objects[name] = cell.objects[name] + metres * X
    assert_placed(cell, cell.outcome(asked))
    assert len(cell.sent) == 2


@pytest.mark.parametrize("steps", [[0.06], [0.02, 0.02]], ids=["at once", "in steps"])
def test_a_key_pose_far_from_where_it_was_approved_needs_a_new_approval(steps):
    cell = workcell(auto=False)
    asked = begin(cell)
    for metres in steps:
        cell.objects["block"] = cell.objects["block"] + metres * X
        cell.run(0.4)
    outcome = cell.outcome(asked)
    assert (outcome.state, outcome.code) == (State.STOPPED, Code.OBJECT_MOVED)
    assert not cell.events and not cell.moving and cell.execute() is None
    assert_placed(cell, cell.outcome(begin(cell)))


def test_a_slow_computers_far_takeover_point_does_not_count_as_touching_the_block():
    cell = workcell()
    cell.bench.worker.seconds = 0.7
    asked = begin(cell)
    cell.objects["block"] = cell.objects["block"] + 0.06 * X
    assert_placed(cell, cell.outcome(asked))


def test_a_request_in_mid_motion_that_moves_only_the_grasp_needs_approval_too():
    cell = workcell(auto=False)
    begin(cell)
    elsewhere = cell.objects | {"block": cell.objects["block"] + 0.06 * X}
    asked = cell.ask(objects=elsewhere)
    cell.run(0.1)
    assert cell.latest(asked).state is State.HOLDING


def test_noise_a_misdetection_and_a_camera_that_loses_sight_cause_no_replan():
    cell, random = workcell(), np.random.default_rng(0)

    def camera(name, pose):
        if np.linalg.norm(cell.bench.pose[:3] - pose[:3]) < 0.08:
            return None
        return compose(pose, lying(*random.normal(0, 0.002, 3), random.normal(0, 2)))

    cell.camera = camera
    cell.run(2.0)
    asked = begin(cell)
    cell.detections.add("block", cell.objects["block"] + 0.2 * X, cell.bench.now / SECOND + 1e-3)
    outcome = cell.outcome(asked)
    assert len(cell.sent) == 1
    assert_placed(cell, outcome, 0.004)


def test_a_detectors_other_answer_for_a_symmetric_part_causes_no_replan():
    cell = workcell()
    asked = begin(cell)
    random = np.random.default_rng(0)
    cell.camera = lambda _, pose: compose(pose, lying(0, 0, 0, 90 * random.integers(4)))
    assert_placed(cell, cell.outcome(asked))
    assert len(cell.sent) == 1


def test_the_release_allows_for_how_the_block_sits_in_the_hand():
    cell = workcell()
    asked = begin(cell)
    cell.run_until(lambda: cell.bench.hand.target < BLOCK)
    cell.objects["block"] = cell.objects["block"] + 0.006 * Y  # the fingers push it
    assert_placed(cell, cell.outcome(asked))


def test_a_block_that_is_taken_at_the_last_moment_is_not_grasped_at():
    cell = workcell()
    asked = begin(cell)
    cell.run_until(lambda: cell.bench.pose[2] < 0.03)
    cell.objects["block"] = cell.objects["block"] + 0.1 * X
    assert cell.outcome(asked).code is Code.OBJECT_MOVED
    assert not cell.bench.hand.commands


@pytest.mark.parametrize(("hidden", "code"), [("", Code.MISPLACED), ("block", Code.OBJECT_MOVED)])
def test_a_target_that_is_taken_at_the_last_moment_is_no_success(hidden, code):
    cell = workcell()
    asked = begin(cell)
    carry_on(cell)
    cell.camera = lambda name, pose: None if name == hidden else pose
    cell.run_until(lambda: "moves at release" in cell.latest(asked).reason)
    cell.objects["target"] = cell.objects["target"] + 0.1 * X
    assert cell.outcome(asked).code is code


def test_an_object_that_leaves_the_skills_reach_stops_the_arm():
    cell = workcell()
    asked = begin(cell)
    cell.objects["target"] = cell.objects["target"] + Y
    outcome = cell.outcome(asked)
    assert (outcome.state, outcome.code) == (State.STOPPED, Code.OBJECT_TOO_FAR)


@pytest.mark.parametrize("block", ["seen", "hidden", "reported where it lay"])
def test_a_resume_places_the_carried_block_on_the_moved_target(block):
    cell = workcell()
    asked, lay = begin(cell), cell.objects["block"]
    carry_on(cell)
    cell.stop()
    cell.outcome(asked)
    if block != "seen":
        reported = None if block == "hidden" else lay
        cell.camera = lambda name, pose: (
            reported if name == "block" and cell.in_hand is not None else pose
        )
    cell.objects["target"] = lying(0.55, 0.1, 0, 30)
    cell.run(2.5)
    assert_placed(cell, cell.do())


def test_a_dropped_block_is_fetched_again_only_on_starting_over():
    cell = workcell()
    asked = begin(cell)
    carry_on(cell)
    cell.take_part_away()
    assert cell.outcome(asked).code is Code.OBJECT_LOST
    cell.objects["block"] = lying(0.6, 0.0, BLOCK / 2)
    cell.run(0.3)
    refusal = cell.ask()
    assert refusal.code is Code.OBJECT_LOST and "resume_after to start" in refusal.reason
    assert_placed(cell, cell.do(after="start"))


def test_a_stated_pose_stands_whatever_the_camera_says():
    cell = workcell()
    cell.camera = lambda name, pose: pose + 0.05 * X * (name == "block")
    assert_placed(cell, cell.do(objects={"block": cell.objects["block"]}))
    assert len(cell.sent) == 1


def test_a_key_pose_as_the_goal_follows_its_object():
    cell = workcell()
    asked = begin(cell, purpose=Purpose.GOAL, goal="grasp")
    cell.objects["block"] = cell.objects["block"] + 0.02 * X
    assert cell.outcome(asked).succeeded and not cell.bench.hand.commands
    assert cell.bench.pose[:3] == pytest.approx(cell.objects["block"][:3], abs=0.002)


def test_an_obstacle_that_blocks_the_target_stops_the_arm_with_the_block_in_the_hand():
    cell = workcell()
    asked = begin(cell)
    carry_on(cell)
    cell.bench.obstacles = (Sphere((cell.objects["target"] + 0.06 * Z)[:3], 0.03),)
    assert cell.outcome(asked).code is Code.BLOCKED and cell.in_hand is not None
    cell.bench.obstacles = ()
    assert_placed(cell, cell.do())


def test_in_joint_mode_it_takes_the_variant_that_the_wrist_can_reach():
    joints = np.r_[0.0, HOME[1:6], 2.6]  # 17° from the wrist's limit
    tool = panda().pose(joints)
    further = np.degrees(2 * np.arctan2(tool[4], tool[3])) - 30
    objects = {"block": lying(0.55, 0, BLOCK / 2, further), "target": lying(0.42, 0, 0, further)}
    cell = workcell(objects, joints=joints)
    assert_placed(cell, cell.do())
    assert not [status for status in cell.statuses if status.state is State.REFUSED]


def test_in_joint_mode_a_block_out_of_reach_is_named_before_anything_is_sent():
    objects = {"block": lying(0.95, 0, BLOCK / 2), "target": lying(0.5, 0.1, 0)}
    refusal = workcell(objects, joints=HOME).do()
    assert (refusal.code, refusal.source) == (Code.KINEMATICS, "planner")
    assert (refusal.values["object"], refusal.values["key_pose"]) == ("block", "grasp")
