"""`Policy` does a task from observations, measures its outcome, and tries again."""

from dataclasses import replace

import numpy as np
import pytest
from support.motions import learn
from support.picking import picking
from support.scenes import HOME, at, beside, fetch, layout, recording
from support.tabletop import Tabletop
from support.workcell import BLOCK, block_and_target, block_skill, lying

from riem_lfd_ros import Code, Observation, PlanError, Policy

pytestmark = pytest.mark.slow
X, Y, Z = np.eye(7)[:3]


def tabletop(**options):
    return Tabletop(block_skill(), block_and_target(), **options)


def off_target(table, name="block", target="target"):
    return np.linalg.norm((table.objects[name] - table.objects[target])[:2])


def grasps(table):
    return sum(kind == "grasp" for kind, _ in table.events)


def carry(table):
    table.run_until(lambda: table.in_hand is not None and table.pose[2] > 0.1)


@pytest.mark.parametrize("rate", [10, 20, 1000])
def test_the_task_is_done_and_measured_at_any_rate_within_the_limits(rate):
    table = tabletop(rate=rate)
    result = table.result()
    assert (table.policy.status, result.attempts, result.verified) == ("succeeded", 1, True)
    assert result.errors["block"] < 0.002 > off_target(table)
    speeds = np.linalg.norm(np.diff([c.pose[:3] for c in table.commands], axis=0), axis=1) * rate
    assert speeds.max() <= 0.25
    assert [c.grasp for c in table.commands if c.gripper is not None] == [False, True, False]


def test_the_same_observations_give_the_same_commands_and_a_malformed_one_changes_nothing():
    plain, disturbed = tabletop(), tabletop()
    plain.run(5.0)
    disturbed.run(2.0)
    sound = disturbed.observation()
    for change, words in [
        ({"time": 1.0}, "went back"),
        ({"time": np.nan}, "number of seconds"),
        ({"tool": [0.4, 0, 0.3]}, "tool must be x y z qx"),
        ({"gripper": 80.0}, "width in metres"),
        ({"objects": {"block": [0.5, 0, 0], "target": lying(0.3, 0, 0)}}, "'block' must be"),
        ({"objects": {"block": [0.5, 0, 0, 0, 0, 0, 3]}}, "length 3"),
        ({"wrench": [1, 2, 3]}, "6 finite numbers"),
    ]:
        with pytest.raises(PlanError, match=words):
            disturbed.policy.step(replace(sound, **change))
    disturbed.run(3.0)
    np.testing.assert_equal(*([tuple(c) for c in t.commands] for t in (plain, disturbed)))


def test_a_bystander_is_ignored_and_a_missing_object_is_named_with_no_motion():
    table = tabletop()
    table.objects = {"block": table.objects["block"], "lamp": np.full(7, np.inf)}
    result = table.result()
    assert (result.code, "'target'" in result.message) == (Code.OBJECT_MISSING, True)
    assert not np.ptp([command.pose for command in table.commands], axis=0).any()


def test_a_missed_grasp_is_left_the_way_the_hand_came_and_tried_again():
    table = tabletop()
    table.run_until(lambda: table.target == 0)
    missed, since = table.pose, len(table.commands)
    table.objects["block"] = table.objects["block"] + 0.06 * Y
    table.run_until(lambda: table.pose[2] > 0.08)
    way = np.array([command.pose for command in table.commands[since:]])
    assert np.abs(way[way[:, 2] < 0.06, :2] - missed[:2]).max() < 0.004
    assert (table.result().attempts, table.policy.status) == (2, "succeeded")
    assert off_target(table) < 0.002


@pytest.mark.parametrize("hidden", [False, True])
def test_a_part_that_is_dropped_is_fetched_again(hidden):
    table = tabletop()
    table.camera = lambda name, pose: None if hidden and table.in_hand is not None else pose
    carry(table)
    table.drop_part(lying(0.6, 0.0, BLOCK / 2))
    assert (table.result().attempts, table.policy.status) == (2, "succeeded")
    assert off_target(table) < 0.002


@pytest.mark.parametrize("name", ["block", "target"])
@pytest.mark.parametrize("retries", [0, 1])
def test_a_part_or_target_that_moves_after_the_release_is_no_success(name, retries):
    table = tabletop(retries=retries)
    table.run_until(lambda: len(table.events) == 2)
    table.objects[name] = table.objects[name] + 0.1 * X
    result = table.result()
    if retries:
        assert result.code == "succeeded" and off_target(table) < 0.002
    else:
        assert (result.code, result.verified) == (Code.MISPLACED, True)
        assert result.errors["block"] == pytest.approx(0.1, abs=0.002)


def test_a_part_that_the_hand_itself_nudges_is_not_chased():
    table = tabletop()

    def rocked(name, pose):
        is_touched = name == "block" and np.linalg.norm(pose[:3] - table.pose[:3]) < 0.01
        return pose + np.eye(7)[0] * 0.007 * (is_touched and table.in_hand is None)

    table.camera = rocked
    table.run_until(lambda: table.pose[2] < table.objects["block"][2] + 0.01)
    since = len(table.commands)
    table.run_until(lambda: table.in_hand is not None)
    assert (np.diff([command.pose[2] for command in table.commands[since:]]) < 1e-4).all()


def test_it_gives_up_after_its_retries():
    table = tabletop(retries=2)
    while table.policy.status == "running":
        table.run(0.05)
        if table.target == 0 and table.width > 0.06:
            table.objects["block"] = table.objects["block"] + 0.05 * Y
            table.run(0.5)
    assert (table.policy.result.code, table.policy.result.attempts) == (Code.OBJECT_LOST, 3)


def test_an_outcome_that_is_not_seen_is_not_verified():
    table = tabletop()
    table.camera = lambda name, pose: None if table.events and name == "block" else pose
    assert (table.result().code, table.policy.result.verified) == ("succeeded", False)


def test_a_finished_task_is_not_undone():
    table = tabletop()
    table.objects["block"] = table.objects["target"] + Z * BLOCK / 2
    assert table.result().verified and not table.events


def test_a_tool_that_does_not_follow_grasps_nothing():
    table = tabletop()
    for step in range(400):
        command = table.policy.step(replace(table.observation(), time=step / 20))
        assert not command.grasp
    assert table.policy.result.code == Code.TRACKING


def test_of_several_parts_in_any_order_it_takes_one_that_is_not_in_place():
    table, random = tabletop(), np.random.default_rng(0)
    spare = table.objects["target"] + 0.12 * X
    table.objects |= {"block_placed": spare + Z * BLOCK / 2, "spare": spare}
    kinds = {"block": ["block", "block_placed"], "target": ["target", "spare"]}
    table.camera = lambda name, _: (
        random.permutation([table.objects[n] for n in kinds[name]]) if name in kinds else None
    )
    assert (table.result().code, table.policy.result.attempts) == ("succeeded", 1)
    assert off_target(table) < 0.002 and off_target(table, "block_placed", "spare") == 0


def test_a_retry_repeats_only_the_stages_whose_effect_no_longer_holds():
    def places(seed):
        first, second = layout(seed), layout(seed + 50)
        shift = np.array([0.25, 0, 0, 0])
        names = {"block_a": first["part"], "slot_a": first["slot"]}
        return names | {"block_b": second["part"] + shift, "slot_b": second["slot"] + shift}

    def demo(seed):
        p = places(seed)
        steps = [
            fetch(f"block_{n}", p[f"block_{n}"], beside(p[f"slot_{n}"], z=-0.01)) for n in "ab"
        ]
        return recording([HOME, *steps[0], *steps[1]], p, seed)

    objects = {name: at(place) for name, place in places(10).items()}
    table = Tabletop(learn([demo(seed) for seed in range(4)]), objects)
    table.run_until(lambda: len(table.events) == 4)
    table.objects["block_a"] = objects["block_a"]
    assert (table.result().code, grasps(table)) == ("succeeded", 3)
    assert max(off_target(table, f"block_{n}", f"slot_{n}") for n in "ab") < 0.003


def test_a_skill_without_objects_runs_and_a_grasp_on_nothing_fails():
    grasp = picking().key_poses[1].pose
    done, empty = Tabletop(picking(), {"block": grasp}), Tabletop(picking(), {})
    assert (done.result().code, done.policy.result.verified) == ("succeeded", False)
    assert (empty.result().code, empty.policy.result.attempts) == (Code.OBJECT_LOST, 1)


def test_time_and_tool_are_all_that_an_observation_needs():
    policy, pose = Policy(picking()), picking().key_poses[0].pose
    for step in range(1000):
        pose = policy.step(Observation(step / 20, pose)).pose
    assert policy.status == "succeeded"
    assert pose == pytest.approx(picking().key_poses[-1].pose)
