"""The corridor, the variants and the holds, which need no network."""

from dataclasses import replace

import numpy as np
import pytest
from support.motions import learn

from benchmarks import fine_tasks as fine
from benchmarks.fine_tasks import HOLE, PICK, UP, Teacher
from riem_lfd_ros.demonstrations.cleaning import bridged, clean, find_breaks
from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.settings import PlanningSettings
from riem_lfd_ros.skill.summary import task_lines
from riem_lfd_ros.task.selection import select_segments
from riem_lfd_ros.task.structure import find_structure

ASIDE = np.array([0.06, 0, 0, 0])


def structure(demos):
    return find_structure(select_segments(demos, 0.04), PlanningSettings())


def released_at(plan):
    return plan.at([stop.time for stop in plan.stops if stop.name == "release"]).positions[0]


def test_each_half_width_is_three_deviations_and_a_millimetre():
    sideways = np.array([-0.004, -0.001, 0.001, 0.004])
    shifts = np.outer(sideways, [1, 0, 0, 0])
    roadmap = structure(
        [Teacher(0, PICK + x, 0).to(PICK + x + [0, 0.2, 0, 0], 2).recording() for x in shifts]
    ).roadmap
    metres, radians = np.median(roadmap.half_widths, axis=0)
    np.testing.assert_allclose(metres, [0.001, 0.001, 0.001 + 3 * sideways.std(ddof=1)], atol=2e-4)
    np.testing.assert_allclose(radians, 0.01, atol=1e-4)
    np.testing.assert_allclose(np.abs(roadmap.axes[:, 0, 2, 0]), 1, atol=0.01)


def test_one_recording_gives_a_tight_corridor():
    np.testing.assert_allclose(structure([fine.inserting(0)]).roadmap.half_widths[:, 0], 0.001)


@pytest.mark.slow
def test_the_whole_skill_does_the_commonest_variant_and_never_the_middle():
    skill = learn([fine.inserting(k, HOLE + (k % 2) * ASIDE) for k in range(5)])
    assert [sorted(variant.rows) for variant in skill.model.task.variants] == [[0, 2, 4], [1, 3]]
    for path in skill.demonstrations:
        np.testing.assert_allclose(released_at(skill.plan(path[0])), HOLE[:3], atol=0.001)
    lines = task_lines(skill.model)
    first = lines[lines.index("Variants: the whole skill does the first") + 1]
    assert all(f"demo_{k}.csv" in first for k in (0, 2, 4))


@pytest.mark.slow
def test_the_start_chooses_where_the_variants_start_apart():
    starts = np.array([[0.3, -0.15, 0.2, 0], [0.5, -0.15, 0.2, 0]])
    skill = learn([fine.inserting(k, HOLE + (k % 2) * ASIDE, starts[k % 2]) for k in range(4)])
    for k, path in enumerate(skill.demonstrations):
        wanted = (HOLE + (k % 2) * ASIDE)[:3]
        np.testing.assert_allclose(released_at(skill.plan(path[0])), wanted, atol=0.001)


@pytest.mark.parametrize(("step", "holds"), [(0.0, 1), (0.025, 0)])
def test_pauses_are_a_hold_only_at_one_place(step, holds):
    def hesitating(k):
        hand = Teacher(k, PICK, 0.002).to(PICK + (0.1 + k * step) * np.eye(4)[1], 2).wait(1.5)
        return hand.to(PICK + 0.4 * np.eye(4)[1], 2).recording()

    keys = structure([hesitating(k) for k in range(6)]).task.stages
    assert sum(key.hold > 0 for key in keys) == holds


@pytest.mark.parametrize("waited", [0.0, 2.0])
def test_a_hold_leaves_out_the_travel_of_the_fingers(waited):
    def grasping(k):
        hand = Teacher(k, PICK + 0.1 * UP, 0.002).to(PICK).wait(1.0, 0.02).wait(waited)
        return hand.to(PICK + 0.1 * UP + ASIDE).recording()

    _, grasp, *_ = structure([grasping(k) for k in range(5)]).task.stages
    assert grasp.grasp and grasp.at_rest
    assert grasp.hold == pytest.approx(1.2 * waited, abs=0.2 * waited)


def test_a_stalled_tracker_is_bridged():
    demo = Teacher(0, PICK).to(HOLE + 0.2 * UP, 1.2, 0.03).recording()
    frozen = demo.poses.copy()
    frozen[27:34] = frozen[26]
    stalled = replace(demo, poses=frozen)
    assert pose_distance(*frozen[33:35]) > 0.05
    assert find_breaks(stalled) == []
    assert pose_distance(bridged(stalled), demo.poses).max() < 0.001
    assert [segment.whole for segment in clean(stalled)] == [True]


def test_a_stall_is_bridged_in_a_tracker_that_also_repeats_single_poses():
    demo = Teacher(0, PICK).to(HOLE + 0.2 * UP, 1.2, 0.03).recording()
    frozen = demo.poses.copy()
    frozen[27:34], frozen[[24, 35]] = frozen[26], frozen[[23, 34]]
    assert find_breaks(replace(demo, poses=frozen)) == []


@pytest.mark.parametrize(("displaced", "kinds"), [(0.0, []), (0.15, ["jump"])])
def test_a_tracker_that_falls_silent_for_a_moment_jumps_only_if_it_lands_elsewhere(
    displaced, kinds
):
    demo = Teacher(0, PICK).to(HOLE + 0.2 * UP, 1.2, 0.03).recording()
    demo.poses[34:, 1] += displaced
    kept = np.r_[:27, 34 : len(demo.poses)]
    silent = replace(demo, poses=demo.poses[kept], times=demo.times[kept])
    assert [cut.kind for cut in find_breaks(silent)] == kinds
