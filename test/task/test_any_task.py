"""Stages come from what the objects do, whatever the sensors get wrong."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.motions import learn
from support.scenes import (
    ABOVE,
    CLOSED,
    HOME,
    RATE,
    at,
    beside,
    fetch,
    layout,
    part_into_slot,
    pushing,
    recording,
    tool_at,
)

from riem_lfd_ros import DemonstrationError, Settings
from riem_lfd_ros.demonstrations.findings import Level
from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.geometry.transforms import compose, invert
from riem_lfd_ros.task.checks.recordings import check_before_training

SOUND = [part_into_slot(seed) for seed in range(5)]


def learnt(demos):
    """Return the stages by name, and the faults."""
    findings, scene = check_before_training(demos, Settings())
    faults = [finding for finding in findings if finding.level is Level.FAULT]
    return {stage.name: stage for stage in scene.stages}, faults


def late(column, seconds):
    return column.take(np.arange(len(column)) - round(seconds * RATE), axis=0, mode="clip")


def with_part(demo, change):
    part = demo.objects["part"].copy()
    changed = change(part, demo.gripper <= CLOSED, np.random.default_rng(len(demo.name)))
    return replace(demo, objects=demo.objects | {"part": part if changed is None else changed})


def freeze(part, held, _):
    part[held] = part[held.argmax()]


def hide(part, held, _):
    part[held] = np.nan


def lose(part, held, _):
    part[held] = np.eye(7)[6]


def jump(part, _, random):
    rows = np.r_[0, random.integers(len(part), size=6)]
    part[rows, :3] += random.uniform(-0.4, 0.4, (len(rows), 3))


def flip(part, _, random):
    return compose(part, at(np.outer(random.random(len(part)) < 0.3, [0, 0, 0, np.pi])))


def settle(demo):
    since = np.arange(len(demo.gripper)) - (demo.gripper <= CLOSED).argmax()
    slack = np.interp(since, [RATE, 1.5 * RATE], [CLOSED + 0.012, 0])
    return replace(demo, gripper=np.maximum(demo.gripper, slack))


def rebound(demo):
    since = np.arange(len(demo.gripper)) - (demo.gripper <= CLOSED).argmax()
    return replace(demo, gripper=np.maximum(demo.gripper, (since > RATE) * (CLOSED + 0.006)))


FAULTS = {
    "late objects": lambda d: replace(d, objects={n: late(p, 0.25) for n, p in d.objects.items()}),
    "a width that leads": lambda d: replace(d, gripper=late(d.gripper, -0.9)),
    "a width that lags": lambda d: replace(d, gripper=late(d.gripper, 1.0)),
    "a part that settles": settle,
    "a grip that rebounds": rebound,
    **{f.__name__: lambda d, f=f: with_part(d, f) for f in (freeze, hide, lose, jump, flip)},
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faulty_sensors_give_the_same_stages_as_sound_ones(fault):
    (stages, faults), (sound, _) = learnt([FAULTS[fault](demo) for demo in SOUND]), learnt(SOUND)
    assert (list(stages), faults) == (["start", "grasp", "release", "end"], [])
    for name in ("grasp", "release"):
        frames = stages[name].frame, sound[name].frame
        tools = [compose(invert(frame.shown_objects), frame.shown_tools) for frame in frames]
        assert pose_distance(*tools).max() < 0.003
        assert (frames[0].object, frames[0].turns) == (frames[1].object, 1)


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_a_bystander_changes_nothing(seed):
    random = np.random.default_rng(seed)

    def with_lamps(demo):
        places = random.uniform([0.3, -0.3, 0.02, -3], [0.7, 0.3, 0.02, 3], (3, 4))
        lamps = {f"lamp_{k}": np.tile(at(p), (len(demo.poses), 1)) for k, p in enumerate(places)}
        return replace(demo, objects=demo.objects | lamps)

    stages, faults = learnt([*map(with_lamps, SOUND)])
    assert [stage.anchor for stage in stages.values()] == ["", "part", "slot", "slot"]
    assert faults == []


def test_one_recording_with_its_part_flipped_is_outvoted_and_teaches_no_symmetry():
    flipped = with_part(SOUND[0], lambda part, *_: compose(part, at([0, 0, 0, np.pi])))
    stages, faults = learnt([flipped, *SOUND[1:]])
    assert (stages["grasp"].frame.turns, stages["release"].frame.turns, faults) == (1, 1, [])


def fall_off(part, held, _):
    part[np.flatnonzero(held)[-1] + RATE // 2 :, 0] += 0.06


def three_takes(demo):
    there = {"poses": demo.poses, "gripper": demo.gripper} | demo.objects
    rows = np.arange(len(demo.poses))
    takes = {name: values[np.r_[rows, rows[::-1], rows]] for name, values in there.items()}
    times, columns = np.arange(3 * len(rows)) / RATE, [takes.pop(n) for n in ("poses", "gripper")]
    return replace(demo, poses=columns[0], times=times, gripper=columns[1], objects=takes)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda demo: with_part(demo, fall_off), "leaves part 60 mm"),
        (lambda demo: with_part(demo, lambda part, *_: 0 * part + part[0]), "does not move part"),
        (three_takes, "moves part more often"),
        (
            lambda demo: with_part(demo, lambda p, *_: compose(p, np.r_[0, 0, 0, 0.6, 0, 0, 0.8])),
            "another face up",
        ),
    ],
)
def test_a_recording_that_does_something_else_is_named(spoil, words):
    fault = learnt([*SOUND[:4], spoil(SOUND[4])])[1][0]
    assert (fault.recordings, words in fault.message) == (("demo_4.csv",), True)


def two_parts(part):
    part[: RATE * 2 : 2, 1] += 0.1
    return part


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda poses: poses * np.repeat([1e3, 1], [3, 4]), "millimetres"),
        (lambda poses: poses[:, [1, 2, 0, 4, 5, 3, 6]], "camera's frame"),
        (two_parts, "two parts"),
    ],
)
def test_poses_that_cannot_be_right_are_refused_with_the_cause(change, words):
    demos = [replace(d, objects={n: change(p.copy()) for n, p in d.objects.items()}) for d in SOUND]
    with pytest.raises(DemonstrationError, match=words):
        learn(demos)


def test_one_object_may_be_used_twice():
    def demo(seed):
        places = layout(seed) | {"button": layout(seed + 9)["slot"] + [0.2, 0.2, 0, 0]}
        press = [places["button"] + ABOVE, places["button"], places["button"] + ABOVE]
        carry = fetch("part", places["part"], places["slot"])
        return recording([HOME, *press, *carry, *press, HOME], places, seed)

    stages, faults = learnt([demo(seed) for seed in range(5)])
    assert [(name, stages[name].anchor) for name in list(stages)[1:-1]] == [
        ("touch_1", "button"),
        ("grasp", "part"),
        ("release", "slot"),
        ("touch_2", "button"),
    ]
    assert faults == []


@pytest.mark.slow
@pytest.mark.parametrize("turns_hand", [True, False])
def test_a_closed_hand_pushes_a_puck_along_the_line_to_its_target(turns_hand):
    skill = learn([pushing(seed, turns_hand)[0] for seed in range(5)])
    assert [stage.kind for stage in skill.stages if stage.kind != "move"] == [
        "start",
        "shape",
        "touch",
        "push",
        "end",
    ]
    assert skill.verdict.ready
    for seed in range(10, 20):
        _, places, steps = pushing(seed, turns_hand)
        plan = skill.plan(tool_at(HOME), objects={n: at(place) for n, place in places.items()})
        stops = {stop.name: stop for stop in plan.stops}
        assert stops["shape"].passes and not any(stop.grasp for stop in plan.stops)
        for name, place in steps.items():
            assert np.linalg.norm(plan.at(stops[name].time).positions - place[:3]) < 0.004


def test_a_first_grasp_that_closes_on_nothing_is_left_out():
    def demo(seed):
        places = layout(seed)
        miss = [beside(places["part"], z=0.04), "nothing", None] if seed == 2 else []
        steps = fetch("part", places["part"], places["slot"])
        return recording([HOME, steps[0], *miss, *steps[1:]], places, seed)

    stages, faults = learnt([demo(seed) for seed in range(5)])
    assert (list(stages), faults) == (["start", "grasp", "release", "end"], [])
    assert stages["grasp"].frame.spread < 0.002
