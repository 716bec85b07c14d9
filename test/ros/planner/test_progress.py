"""Resuming a skill that passes each of its poses twice. The test reports as the follower."""

from dataclasses import replace

import pytest
from std_srvs.srv import Trigger
from support.planner import Planner
from support.pouring import on_the_way, out_and_back

from riem_lfd_ros import Skill
from riem_lfd_ros.execution.protocol import NANOSECONDS, Feedback, Takeover, TakeoverPoint, find_id

HALFWAY = on_the_way(0.5)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("skills") / "out_and_back"
    out_and_back().save(folder)
    with Planner({"skill": str(folder)}) as planner:
        yield planner


@pytest.fixture
def planner(running):
    running.report(Feedback(stamp=1))
    running.place_arm(HALFWAY)
    return running


@pytest.fixture
def turn():
    _, key_pose, _ = out_and_back().key_poses
    return key_pose.name


def stops(answer):
    assert answer.order is not None, str(answer.status)
    return [stop.name for stop in answer.order.stops]


def begin(planner):
    """Go to the start and ask for the skill, as a user would; return that plan's id."""
    planner.place_arm(on_the_way(0.0))
    to_start = find_id(planner.probe.call(Trigger, "riem_lfd/plan_to_start").message)
    planner.report(Feedback(1, to_start))
    answer = planner.ask()
    assert len(stops(answer)) == 2
    return answer.order.plan_id


def test_with_no_known_progress_it_refuses_and_the_user_may_choose_once(planner, turn):
    reason = planner.ask().refusal
    assert all(word in reason for word in ("'start'", repr(turn), "resume_after"))
    assert turn in planner.set("resume_after", "typo").reason
    assert planner.set("resume_after", turn).successful
    assert stops(planner.ask()) == ["end"]
    assert planner.ask().refusal


def test_a_stop_on_the_way_out_and_one_on_the_way_back_resume_differently(planner, turn):
    plan_id = begin(planner)
    planner.place_arm(HALFWAY)
    planner.report(Feedback(1, plan_id))
    assert stops(planner.ask()) == [turn, "end"]
    planner.report(Feedback(1, plan_id, turn))
    resumed = planner.ask()
    assert stops(resumed) == ["end"]
    # Stopped again, before the resumed plan has completed anything.
    planner.report(Feedback(1, resumed.order.plan_id))
    assert stops(planner.ask()) == ["end"]


def move(planner, plan_id, time, completed=""):
    """Report that a plan is running, with an offer to take over at its `time`."""
    plan = planner.answer_to(plan_id).plan
    point = TakeoverPoint(Takeover(plan_id, 2 * NANOSECONDS), plan.state_at(time), completed, time)
    planner.report(Feedback(NANOSECONDS, plan_id, "", plan.state_at(time - 0.5), point))


def test_a_key_pose_that_a_stop_came_before_is_not_skipped_after_a_replan(planner, turn):
    plan_id = begin(planner)
    order = planner.answer_to(plan_id).order
    move(planner, plan_id, order.stops[0].time + 0.1, turn)
    replan = planner.ask()
    assert stops(replan) == ["end"]
    planner.place_arm(on_the_way(0.9))
    planner.report(Feedback(NANOSECONDS, replan.order.plan_id))
    assert stops(planner.ask()) == [turn, "end"]


def test_a_motion_does_not_turn_into_the_skill_with_the_gripper_left_shut(planner, tmp_path):
    model, folder = out_and_back().model, planner.get("skill")
    first, *others = model.task.stages
    task = replace(model.task, stages=(replace(first, gripper=0.08), *others))
    Skill(replace(model, task=task)).save(tmp_path / "opening")
    try:
        assert planner.set("skill", str(tmp_path / "opening")).successful
        move(planner, planner.ask(goal=on_the_way(0.0)).order.plan_id, 1.0)
        assert planner.set("resume_after", "start").successful
        assert "open the gripper" in planner.ask().refusal

        planner.report(Feedback(stamp=1))
        skill = planner.ask().order
        assert skill.stops[0].gripper == 0.08
        move(planner, skill.plan_id, 0.6, "start")
        assert planner.ask().order.takeover is not None
    finally:
        planner.set("skill", folder)


def test_a_finished_skill_is_not_done_again_unasked(planner):
    planner.report(Feedback(1, begin(planner), "end"))
    assert "plan_to_start" in planner.ask().refusal


def test_progress_is_forgotten_once_the_arm_has_been_moved_otherwise(planner):
    planner.report(Feedback(1, begin(planner), "end"))
    planner.place_arm(HALFWAY)
    assert "resume_after" in planner.ask().refusal
    planner.report(Feedback(1, planner.ask(goal=HALFWAY).order.plan_id))
    assert "resume_after" in planner.ask().refusal
