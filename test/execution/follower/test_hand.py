"""What the hand holds, across stops, plans and restarts."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.arm import MILLISECOND, SECOND, Hand, line, pick_and_place
from support.bench import EPOCH, Bench

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.follower.gripper import PositionGripper, SwitchGripper
from riem_lfd_ros.execution.follower.hand import HandSupervisor
from riem_lfd_ros.execution.protocol import HandState
from riem_lfd_ros.execution.status import State
from riem_lfd_ros.geometry.trajectory import Stop
from riem_lfd_ros.robot.settings import FollowerSettings

OPEN = Stop("start", 0.0, gripper=0.08)
GRASP = Stop("grasp", 0.4, gripper=0.04, grasp=True)
RELEASE = Stop("release", 0.8, gripper=0.08)


def submit(bench, *stops):
    return bench.submit(line(bench.pose, (0, 0, 0), 0.8), stops=stops)


def run(bench, *stops):
    return bench.outcome(submit(bench, *stops))


def feedback(bench):
    return bench.follower.feedback(bench.now)


def stopped_after_the_grasp(*stops):
    bench = Bench()
    plan_id = submit(bench, *stops or (OPEN, GRASP, RELEASE))
    while feedback(bench).completed != "grasp":
        assert not (status := bench.status(plan_id)) or not status.final, status
        bench.run(0.02)
    bench.follower.stop(bench.now, "asked")
    bench.outcome(plan_id)
    return bench


def request(bench, close):
    action = bench.follower.work_gripper(close, bench.now)
    while not action.over:
        bench.run(0.02)
    return action


def test_a_resume_goes_on_with_the_object_in_the_hand():
    bench = stopped_after_the_grasp()
    hand = feedback(bench).hand
    assert (hand.state, hand.key_pose, hand.width) == (HandState.HOLDING, "grasp", 0.04)
    assert run(bench, RELEASE).succeeded
    assert feedback(bench).hand.state is HandState.EMPTY


@pytest.mark.parametrize("put_back", [False, True])
def test_an_object_taken_while_the_arm_is_stopped_bars_a_resume_but_not_a_new_start(put_back):
    bench = stopped_after_the_grasp()
    bench.hand.object_width = 0.0
    bench.run(0.5)
    bench.hand.object_width = 0.04 * put_back
    bench.run(0.1)
    status = run(bench, RELEASE)
    assert status.state is State.REFUSED and "to start over" in status.reason
    assert feedback(bench).hand.state is HandState.LOST
    assert run(bench).succeeded
    request(bench, close=False)
    bench.hand.object_width = 0.04
    assert run(bench, OPEN, GRASP, RELEASE).succeeded


def test_an_object_taken_just_before_a_resume_is_missed_in_it():
    bench = stopped_after_the_grasp()
    bench.hand.object_width = 0.0
    status = run(bench, RELEASE)
    assert status.state is State.STOPPED and "the object is lost" in status.reason


def test_fingers_that_another_node_opens_have_lost_the_object():
    bench = stopped_after_the_grasp()
    plan_id = submit(bench, RELEASE)
    bench.run(0.1)
    bench.hand.target = 0.08
    assert "the object is lost" in bench.outcome(plan_id).reason


@pytest.mark.parametrize("first", [OPEN, Stop("widen", 0.2, gripper=0.08)])
def test_a_hand_that_holds_is_not_opened_to_run_the_skill_again(first):
    bench = stopped_after_the_grasp(first, GRASP, RELEASE)
    assert run(bench).succeeded
    commands = list(bench.hand.commands)
    for stops in ((first, GRASP, RELEASE), (GRASP, RELEASE)):
        status = run(bench, *stops)
        assert status.state is State.REFUSED and "riem_lfd/gripper/open" in status.reason
    assert bench.hand.commands == commands
    assert request(bench, close=False).error is None and bench.hand.width == pytest.approx(0.08)
    assert run(bench, first, GRASP, RELEASE).succeeded


def test_one_skill_picks_and_the_next_places():
    bench = Bench()
    assert run(bench, OPEN, GRASP).succeeded
    assert run(bench, replace(RELEASE, name="place")).succeeded
    assert "the hand holds nothing" in run(bench, replace(RELEASE, name="place")).reason


def test_after_a_restart_fingers_that_are_partly_closed_open_only_at_a_release():
    bench = Bench()
    bench.hand.width, bench.hand.target = 0.04, 0.02
    assert "may hold something" in run(bench, OPEN, GRASP, RELEASE).reason
    assert feedback(bench).hand.state is HandState.HOLDING and not bench.hand.commands
    assert run(bench, RELEASE).succeeded


def test_after_a_restart_the_object_is_watched_too():
    bench = Bench()
    bench.hand.width, bench.hand.target = 0.04, 0.02
    plan_id = submit(bench, RELEASE)
    bench.run(0.1)
    bench.hand.object_width = 0.0
    assert "the object is lost" in bench.outcome(plan_id).reason


def test_a_release_that_leaves_the_fingers_partly_open_does_not_bar_the_next_run():
    bench = Bench()
    for _ in range(2):
        assert run(bench, OPEN, GRASP, replace(RELEASE, gripper=0.06)).succeeded


@pytest.mark.parametrize("object_width", [0.0, 0.003, 0.06])
def test_a_grasp_of_unknown_width_holds_if_the_fingers_stop_short_of_closed(object_width):
    bench = Bench()
    bench.hand.object_width = object_width
    status = run(bench, replace(GRASP, gripper=0.0), RELEASE)
    assert status.succeeded == (object_width > 0), status


def test_a_grasp_of_unknown_width_can_be_lost_and_needs_fingers_that_move():
    bench = stopped_after_the_grasp(replace(GRASP, gripper=0.0), RELEASE)
    bench.hand.object_width = 0.0
    bench.run(0.5)
    assert feedback(bench).hand.state is HandState.LOST
    bench = Bench()
    bench.hand.step = lambda _: None
    assert "stopped at 80.0 mm" in run(bench, replace(GRASP, gripper=0.0), RELEASE).reason


def test_a_short_release_fails_if_the_fingers_do_not_move():
    bench = stopped_after_the_grasp()
    bench.hand.step = lambda _: None
    assert "stopped at 40.0 mm" in run(bench, replace(RELEASE, gripper=0.044)).reason
    assert feedback(bench).hand.state is HandState.HOLDING


@pytest.mark.parametrize("seconds", [0.1, 0.8], ids=["closing", "in the hold"])
def test_a_grasp_that_a_stop_interrupts_is_finished_and_counts_as_done(seconds):
    bench = Bench()
    plan, stops = pick_and_place(bench.pose)
    plan_id = bench.submit(plan, stops=stops)
    while not bench.hand.commands:
        bench.run(0.02)
    bench.run(seconds)
    bench.follower.stop(bench.now, "asked")
    bench.run(1.5)
    assert bench.status(plan_id).state is State.STOPPED
    assert (feedback(bench).completed, feedback(bench).hand.key_pose) == ("grasp", "grasp")


def test_the_gripper_is_worked_on_request_only_between_plans():
    bench = Bench()
    plan_id = submit(bench)
    bench.run(0.1)
    with pytest.raises(PlanError) as refusal:
        bench.follower.work_gripper(True, bench.now)
    assert refusal.value.code is Code.BUSY
    bench.outcome(plan_id)
    bench.follower.work_gripper(True, bench.now)
    assert "still moving" in run(bench).reason
    bench.run(1.0)
    assert feedback(bench).hand.state is HandState.HOLDING
    assert run(bench, RELEASE).succeeded
    bench.hand.object_width = 0.0
    assert request(bench, close=True).error is None
    assert feedback(bench).hand.state is HandState.EMPTY


class Alone:
    """A supervisor with no arm."""

    def __init__(self, gripper, step=lambda: None):
        self.now, self.step = SECOND, step
        self.hand = HandSupervisor(gripper, FollowerSettings())

    def wait(self, ticks):
        for _ in range(ticks):
            self.now += SECOND // 10
            self.step()
            self.hand.tick(self.now)

    def perform(self, stops, between=lambda: None):
        """Return the code of what went wrong, or None."""
        try:
            self.hand.admit(stops, self.now)
            self.hand.begin_plan(stops)
            for index in range(len(stops)):
                self.hand.check_load(self.now)
                action = self.hand.work(stops[index:], 1, self.now)
                self.wait(25)
                if action.error:
                    raise action.error
                between()
            self.hand.check_load(self.now)
        except PlanError as error:
            return error.code
        return None


def fingers_alone(fingers, problem=lambda _: "", stroke=0.08):
    def sense():
        return alone.now, fingers.width

    gripper = PositionGripper(fingers.command, sense, problem, FollowerSettings(), lambda: stroke)
    alone = Alone(gripper, lambda: fingers.step(0.1))
    return alone


def test_an_opening_goes_no_further_than_the_stroke():
    fingers = Hand()
    fingers.width = fingers.target = 0.05
    assert fingers_alone(fingers, stroke=0.05).perform([OPEN, GRASP, RELEASE]) is None
    assert fingers.commands == pytest.approx([0.05, 0.02, 0.05])


def test_a_pick_whose_fingers_are_no_longer_measured_is_no_success():
    problems = [""]
    alone = fingers_alone(Hand(), lambda _: problems[-1])
    assert alone.perform([GRASP], lambda: problems.append("no fresh state")) is Code.GRIPPER


EVENTS = ["skill", "pick", "place", "take away", "open", "close", "restart"]


@given(st.lists(st.sampled_from(EVENTS), max_size=12), st.sampled_from([0.0, 0.04]))
def test_whatever_happens_nothing_is_dropped_and_nothing_empty_is_placed(events, shown):
    fingers, grasp = Hand(), replace(GRASP, gripper=shown)
    alone, misled = fingers_alone(fingers), False
    for event in events:
        holds = fingers.target < fingers.width == fingers.object_width
        if event in ("skill", "pick"):
            if fingers.width > 0.04:
                fingers.object_width = 0.04
            code = alone.perform([OPEN, grasp, RELEASE][: 2 + (event == "skill")])
            assert code is Code.HOLDING if holds else code is not None or fingers.object_width
        elif event == "place":
            code = alone.perform([RELEASE])
            assert code is None if holds else misled or code is Code.OBJECT_LOST
        elif event == "take away":
            fingers.object_width = 0.0
        elif event == "restart":
            # Empty fingers that rest on their target look like any that hold something.
            alone, misled = fingers_alone(fingers), not holds and 0 < fingers.width < 0.08
        else:
            alone.hand.request(event == "close", alone.now)
        alone.wait(25)


@pytest.mark.parametrize("sensor", [True, False])
def test_an_on_off_tool_grasps_whatever_width_was_shown(sensor):
    sent, part = [False], [True]
    gripper = SwitchGripper(
        sent.append,
        lambda: True,
        lambda: sent[-1] and part[-1] if sensor else None,
        lambda _: "",
        FollowerSettings(),
    )
    alone, skill = Alone(gripper), [OPEN, replace(GRASP, gripper=0.01), RELEASE]
    if not sensor:  # it may have been left on
        assert alone.perform(skill) is Code.HOLDING
        alone.hand.request(False, alone.now)
        alone.wait(10)
    assert alone.perform(skill) is None and sent[-3:] == [False, True, False]
    assert alone.hand.state.width is None
    if sensor:

        def drop():
            part.append(not sent[-1])
            alone.wait(1)

        assert alone.perform(skill, drop) is Code.OBJECT_LOST
        assert alone.perform(skill) is Code.GRIPPER


def after_a_protective_stop():
    bench = stopped_after_the_grasp()
    bench.program_runs = False
    bench.run(0.1)
    bench.hand.let_go()
    bench.program_runs = True
    bench.run(0.1)
    return bench


def test_after_a_protective_stop_no_plan_carries_the_object_until_it_is_gripped_again():
    bench = after_a_protective_stop()
    for stops in ((), (RELEASE,)):
        status = run(bench, *stops)
        assert status.code is Code.GRIPPER and "no longer squeeze" in status.reason
    request(bench, True)
    assert bench.hand.target < bench.hand.width and feedback(bench).hand.key_pose == "grasp"
    assert run(bench, RELEASE).succeeded


def test_an_object_that_fell_from_fingers_with_no_squeeze_is_found_lost():
    bench = after_a_protective_stop()
    bench.hand.object_width = 0.0
    request(bench, True)
    bench.run(0.1)
    assert run(bench, RELEASE).code is Code.OBJECT_LOST


def test_a_protective_stop_is_nothing_to_an_empty_hand():
    bench = Bench()
    bench.program_runs = False
    bench.run(0.1)
    bench.program_runs = True
    assert run(bench, OPEN, GRASP, RELEASE).succeeded


def test_a_command_that_times_out_is_cancelled():
    cancelled, settings = [], FollowerSettings(gripper_timeout=2.0)
    gripper = PositionGripper(lambda _: None, lambda: (0, 0.08), lambda _: "", settings)
    gripper.cancel = lambda: cancelled.append(True)
    hand = HandSupervisor(gripper, settings)
    action = hand.request(True, SECOND)
    hand.tick(2 * SECOND)
    assert not cancelled
    hand.tick(4 * SECOND)
    assert cancelled and "did not finish" in str(action.error)


@pytest.mark.parametrize(("width", "commands"), [(0.08, [0.02, 0.08]), (0.0, [0.08, 0.02, 0.08])])
def test_only_a_hand_that_is_not_open_is_opened_at_the_start(width, commands):
    bench = Bench()
    bench.hand.width = bench.hand.target = width
    bench.hand.object_width = 0.0
    plan_id = submit(bench, OPEN, GRASP, RELEASE)
    bench.run(0.3)
    while bench.hand.width < 0.08:
        bench.run(0.02)
    bench.hand.object_width = 0.04
    assert bench.outcome(plan_id).succeeded
    assert bench.hand.commands == pytest.approx(commands)


def test_a_pick_and_place_takes_little_longer_than_its_plan_and_the_fingers_travel():
    bench = Bench(cycle=2 * MILLISECOND)
    plan, stops = pick_and_place(bench.pose)
    assert bench.outcome(bench.submit(plan, stops=(OPEN, *stops))).succeeded
    travel = 2 * 0.04 / 0.1
    assert (bench.now - EPOCH) / SECOND < plan.duration + travel + 0.7
