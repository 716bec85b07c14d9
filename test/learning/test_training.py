"""Training, on the recordings that break similar tools."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support.motions import learn, shown
from support.skills import QUICK

from benchmarks.promises import Judge
from riem_lfd_ros import Demonstration, DemonstrationError, PlanError, SettingsError, train
from riem_lfd_ros.demonstrations.cleaning import clean, find_breaks, find_pauses
from riem_lfd_ros.geometry.poses import arc_lengths, pose_distance, resample
from riem_lfd_ros.skill.summary import quality_lines
from riem_lfd_ros.task.selection import select_segments

A, B, C = (0.4, -0.2, 0.1, 0), (0.45, 0, 0.25, 0.2), (0.4, 0.2, 0.1, 0.6)
DEMO = shown(A, B, C)
(SEGMENT,) = clean(DEMO)


def seconds(segment):
    return float((np.diff(arc_lengths(segment.poses)) * segment.slowness[1:]).sum())


def assert_like_the_clean_segment(demo, pace=0.1):
    (segment,) = clean(demo)
    assert pose_distance(resample(segment.poses, 50), resample(SEGMENT.poses, 50)).max() < 0.004
    assert seconds(segment) == pytest.approx(seconds(SEGMENT), rel=pace)


def shifted(demo, rows):
    poses = demo.poses.copy()
    poses[rows, 0] += 0.15
    return replace(demo, poses=poses, name="jumpy.csv")


@pytest.mark.slow
def test_a_seed_fixes_the_skill_whatever_the_quaternion_signs(capsys):
    demos = [DEMO, shown(A, B, C, shift=(0.01, 0, 0))]
    flipped = [replace(demo, poses=demo.poses.copy()) for demo in demos]
    flipped[0].poses[150:, 3:] *= -1
    flipped[1].poses[:, 3:] *= -1
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    plan = train(demos, 3, QUICK).plan("start", "end")
    np.testing.assert_array_equal(learn(flipped, 3).plan("start", "end").table(), plan.table())
    assert not np.array_equal(learn(demos, 4).plan("start", "end").table(), plan.table())
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads
    summary = capsys.readouterr().err
    assert all(
        s in summary for s in ("100%", "Reconstruction error", "Imitation error", "repaired")
    )


def test_pauses_are_found_and_add_neither_time_nor_weight():
    paused = shown((*A, 3), (*B, 3), C)
    noisy = paused.poses + np.random.default_rng(0).normal(0, 2e-4, paused.poses.shape)
    for demo in (paused, replace(paused, poses=noisy)):
        assert [pause.seconds for pause in find_pauses(demo)] == pytest.approx([3, 3], abs=0.3)
        assert_like_the_clean_segment(demo)


def test_slow_steady_motion_is_no_pause():
    creeping = np.linspace(DEMO.poses[0], DEMO.poses[0] + [0.05, 0, 0, 0, 0, 0, 0], 2000)
    assert find_pauses(Demonstration(creeping, np.arange(2000) / 100)) == []


def test_repeated_poses_equal_stamps_and_uneven_rates_change_little():
    assert_like_the_clean_segment(
        Demonstration(DEMO.poses.repeat(10, axis=0), np.arange(10 * len(DEMO.poses)) / 1000)
    )
    assert_like_the_clean_segment(replace(DEMO, times=np.floor(DEMO.times * 20) / 20))
    assert_like_the_clean_segment(replace(DEMO, times=np.maximum(DEMO.times - 0.2, 0)))
    kept = np.r_[0 : len(DEMO.poses) // 2 : 7, len(DEMO.poses) // 2 : len(DEMO.poses)]
    assert_like_the_clean_segment(Demonstration(DEMO.poses[kept], DEMO.times[kept]))


@pytest.mark.parametrize("times", [None, 0 * DEMO.times])
def test_with_no_times_there_is_no_pace(times):
    assert not clean(replace(DEMO, times=times))[0].slowness.any()


@pytest.mark.parametrize("rows", [slice(100, 101), slice(170, 180)])
def test_a_jump_out_and_back_is_reported_and_left_out(rows):
    demo = shifted(DEMO, rows)
    assert [(cut.kind, cut.index) for cut in find_breaks(demo)] == [
        ("jump", rows.start),
        ("jump", rows.stop),
    ]
    assert_like_the_clean_segment(demo)


def test_what_a_lasting_jump_displaced_is_not_learnt():
    segments = select_segments([DEMO, shifted(DEMO, slice(200, None))], 0.04)
    assert max(segment.poses[:, 0].max() for segment in segments) < 0.46


@pytest.mark.slow
def test_a_gap_is_never_planned_across():
    kept = np.r_[:120, 260 : len(DEMO.poses)]
    demo = Demonstration(DEMO.poses[kept], DEMO.times[kept] + 18 * (kept > 120), name="gappy.csv")
    assert [cut.kind for cut in find_breaks(demo)] == ["gap"]
    skill = learn([demo])
    with pytest.raises(PlanError, match="no demonstration connects"):
        skill.plan(DEMO.poses[0], DEMO.poses[-1])
    with pytest.raises(PlanError, match="whole motion is unknown"):
        skill.plan()
    assert "Redo gappy.csv" in " ".join(quality_lines(skill.model.quality))


@pytest.mark.parametrize(
    "marks",
    [
        [A, (*A[:3], 5.0)],
        [A, (0.4, 0.1, 0.1, 0)],
        [A, (0.6, -0.2, 0.1, 0), (0.6, 0, 0.1, 0)],
        [A, (0.4, -0.2, 0.09, 0)],
    ],
    ids=["pure rotation", "pure translation", "plane", "one centimetre"],
)
@pytest.mark.slow
def test_one_degenerate_demonstration_trains_and_plans(marks):
    demo = shown(*marks, speed=0.05)
    skill = learn([demo])
    plan = skill.plan()
    assert Judge(skill).broken(plan, demo.poses[0], demo.poses[-1]) == []
    assert pose_distance(resample(plan.poses, 50), resample(demo.poses, 50)).max() < 0.012


@pytest.mark.slow
def test_the_imitation_weight_chooses_between_the_consensus_and_the_shortest_way():
    demos = [shown(A, (0.4, 0, z, 0), (0.4, 0.2, 0.1, 0)) for z in (0.2, 0.23, 0.26)]
    short = replace(QUICK, training=replace(QUICK.training, imitation_weight=0))
    peaks = [
        skill.plan("start", "end").positions[:, 2].max()
        for skill in (learn(demos), train(demos, 0, short, progress=False))
    ]
    assert peaks[0] == pytest.approx(0.225, abs=0.015)
    assert peaks[1] < 0.2


@pytest.mark.parametrize(
    ("demos", "reason"),
    [
        ([], "1 to 500"),
        (["demo.csv"], "load_demonstrations"),
        ([shown((*A, 2), name="still.csv")], "still.csv: the tool never moves"),
        ([replace(DEMO, poses=DEMO.poses * np.nan)], "unit quaternion"),
        ([replace(DEMO, times=DEMO.times[::-1])], "must not fall"),
        ([shown(A, (40, 0, 0, 0), speed=1)], "the limit is 30 m"),
        ([replace(DEMO, base_frame="a"), replace(DEMO, base_frame="b")], "'a'.*'b'|'b'.*'a'"),
    ],
)
def test_what_cannot_be_learnt_is_refused(demos, reason):
    with pytest.raises(DemonstrationError, match=reason):
        learn(demos)


def test_a_bad_seed_is_refused():
    with pytest.raises(SettingsError, match="seed"):
        learn([DEMO], -1)


def test_settings_as_a_plain_mapping_are_told_how_to_load():
    with pytest.raises(SettingsError, match="from_mapping"):
        train([DEMO], settings={"planning": {"max_speed": 0.1}})


@pytest.mark.slow
def test_old_weights_shorten_training_only_where_the_motion_is_the_same():
    demos = [DEMO, shown(A, B, C, shift=(0.01, 0, 0))]
    old = learn(demos)
    more = train([*demos, shown(A, B, C, shift=(0, 0, 0.01))], 0, QUICK, False, initial=old)
    assert more.model.vae["scale"] == old.model.vae["scale"]
    assert more.model.quality["reconstruction"]["mm"] < 3
    assert more.plan("start", "end").source == "node"
    other = [shown(A, (0.7, -0.2, 0.3, 0))]
    np.testing.assert_array_equal(
        train(other, 0, QUICK, False, initial=old).plan().table(), learn(other).plan().table()
    )


@pytest.mark.slow
def test_a_skill_keeps_its_own_copy_of_each_recording_under_its_own_name():
    demos = [shown(A, B, C, name=name) for name in ("a/x.csv", "b/x.csv", "x_2.csv")]
    kept = learn(demos).model.recordings
    demos[0].poses[:] = 0
    assert [demo.name for demo in kept] == ["a/x.csv", "b/x_3.csv", "x_2.csv"]
    np.testing.assert_array_equal(kept[0].poses, DEMO.poses)
