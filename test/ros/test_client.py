"""The client and `riem-lfd run`, with the real planner and follower and a stand-in arm."""

import os
import signal
import sys
import threading

import numpy as np
import pytest
from rcl_interfaces.msg import ParameterEvent
from support.arm import HOME, TrajectoryController, line, panda
from support.ros import Process, unique_namespace, wait_until
from support.skills import example_skill
from support.stand_in import StandIn

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.status import State
from riem_lfd_ros.geometry.poses import format_pose, pose_distance
from riem_lfd_ros.robot.inverse_kinematics import reach
from riem_lfd_ros.ros.client import Client, ConnectionLostError


@pytest.fixture(scope="module")
def shown():
    return example_skill().demonstrations[0]


@pytest.fixture(scope="module")
def running():
    with StandIn(auto_execute=False) as robot:
        options = {"use_sim_time": True, "max_pose_age": 60}
        robot.planner = robot.start("riem_lfd_ros.ros.planner.node", options)
        robot.start_follower()
        wait_until(lambda: any("follower" in r.values for r in robot.reports), 600)
        yield robot


@pytest.fixture
def robot(running, shown):
    """The arm rests at the skill's start, and no plan is held."""
    running.speed = 1.0
    running.call("stop")
    wait_until(lambda: running.commanded.state is None)
    put(running, shown[0])
    running.reports.clear()
    return running


def put(robot, pose):
    robot.controller = TrajectoryController(reach(panda(), pose, HOME))
    robot.wait(0.2)


@pytest.fixture
def client(robot):
    with Client(robot.namespace, patience=60) as client:
        yield client


def test_the_way_home_is_held_until_it_is_approved(robot, client, shown):
    assert client.run(shown[1]).succeeded  # its start is the posture
    assert client.run(shown[10]).succeeded
    assert client.go_home().state is State.HOLDING
    assert client.go_home(straight=True).succeeded
    assert pose_distance(robot.pose, shown[0]) < 1e-3


def command(namespace, *arguments):
    return Process(
        [sys.executable, "-m", "riem_lfd_ros", "run", "--namespace", namespace, *arguments]
    )


def test_a_script_puts_motions_in_sequence(robot, client, shown):
    put(robot, shown[0] + np.eye(7)[2] * 0.12)
    held = client.go_to_start()
    assert held.state is State.HOLDING and not robot.controller.windows
    assert client.execute(held).succeeded
    goal = shown[len(shown) // 4]
    assert client.run(goal).succeeded
    assert pose_distance(robot.pose, goal) < 1e-6
    assert client.run(shown[0, :3]).succeeded
    assert np.linalg.norm(robot.pose[:3] - shown[0, :3]) < 1e-6
    assert client.run().succeeded
    assert robot.pose[1] > 0.2
    robot.controller.check_smooth()


def test_a_refusal_is_returned_with_its_reason(client):
    status = client.run([5.0, 0.0, 0.0])
    assert (status.state, status.source) == (State.REFUSED, "planner") and "reach" in status.reason
    with pytest.raises(PlanError, match="a goal is x y z"):
        client.run([1, 2])


def test_a_speed_and_objects_go_with_their_request(robot, client, shown):
    def duration(**options):
        plan_id = client.plan(shown[-1], **options).plan_id
        (planned,) = wait_until(
            lambda: [r for r in robot.reports if (r.plan_id, r.state) == (plan_id, State.PLANNED)]
        )
        return float(planned.values["duration"])

    slow, plain = duration(speed=0.5), duration()
    assert slow == pytest.approx(2 * plain, rel=0.1)
    assert client.run(objects={"cup": shown[0]}).code is Code.OBJECT_UNKNOWN
    assert client.run(speed=9).code is Code.INVALID_REQUEST


def test_a_timeout_stops_the_arm(client, shown):
    assert client.run(shown[-1], timeout=0.0).state is State.STOPPED


def test_execute_does_not_run_a_plan_that_someone_else_has_asked_for_since(robot, client, shown):
    ours = client.plan(shown[len(shown) // 4])
    with Client(robot.namespace, patience=60) as other:
        theirs = other.plan(shown[-1])
    assert client.execute(ours).state is State.REPLACED
    robot.wait(0.2)
    assert [r.state for r in robot.reports if r.plan_id == theirs.plan_id][-1] is State.HOLDING
    assert not robot.controller.windows


def test_an_approval_that_crosses_another_request_leaves_that_plan_held(
    robot, client, shown, monkeypatch
):
    ours = client.plan(shown[len(shown) // 4])
    with Client(robot.namespace, patience=60) as other:
        theirs = other.plan(shown[-1])
    with monkeypatch.context() as late:  # the news of the other plan is still on its way
        late.setattr(client._outcomes, "hear", lambda status: None)
        late.setattr(client, "_patience", 1.0)
        late.setattr(client, "stop", lambda: None)
        with pytest.raises(ConnectionLostError, match="did not take up"):
            client.execute(ours)
    assert [r.state for r in robot.reports if r.plan_id == theirs.plan_id][-1] is State.HOLDING
    assert not robot.controller.windows


def test_after_goes_with_its_request_and_not_through_the_shared_parameter(robot, client):
    events = []
    listener = robot.probe.node.create_subscription(
        ParameterEvent, "/parameter_events", events.append, 10
    )
    assert client.plan(after="end").code is Code.COMPLETE
    assert client.plan(after="start").state is State.HOLDING
    with pytest.raises(PlanError, match="start, end"):
        client.plan(after="typo")
    robot.probe.node.destroy_subscription(listener)
    assert "resume_after" not in [p.name for event in events for p in event.changed_parameters]


@pytest.mark.parametrize("ask", [Client.run, Client.go_to_start])
def test_ctrl_c_also_stops_a_plan_that_a_busy_planner_has_yet_to_make(robot, client, ask):
    assert client.plan([5.0, 0.0, 0.0]).final
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    robot.planner.popen.send_signal(signal.SIGSTOP)
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGUSR1)).start()
    threading.Timer(1.0, robot.planner.popen.send_signal, (signal.SIGCONT,)).start()
    with pytest.raises(KeyboardInterrupt):
        ask(client)
    signal.signal(signal.SIGUSR1, before)
    (planned,) = wait_until(lambda: [r for r in robot.reports if r.state is State.PLANNED])
    assert robot.wait_for(planned.plan_id).state in (State.STOPPED, State.REFUSED)


def test_ctrl_c_stops_the_arm(robot, shown):
    put(robot, shown[0] + np.eye(7)[2] * 0.12)
    robot.speed = 0.25
    with command(robot.namespace, "--to-start", "--straight") as run:
        moving = wait_until(lambda: [r for r in robot.reports if r.state is State.EXECUTING], 90)
        assert run.stop(signal.SIGINT, timeout=60) != 0 and "Traceback" not in run.output
    robot.speed = 1.0
    robot.wait_for(moving[0].plan_id, State.STOPPED)


def test_the_command_prints_the_outcome_and_exits_by_it(robot):
    with command(robot.namespace, "--goal", "5 0 0") as run:
        assert run.popen.wait(90) == 1 and "refused" in run.output
    with command(robot.namespace, "--goal", "nowhere") as run:
        assert run.popen.wait(90) == 1 and "choose from: start, end" in run.output
    with command(robot.namespace, "--goal", format_pose(robot.pose)) as run:
        assert run.popen.wait(90) == 0 and "succeeded: the tool is 0.0 mm" in run.output


def test_a_restart_of_the_follower_ends_the_wait_for_its_plan():
    with StandIn(auto_execute=False) as robot, Client(robot.namespace, patience=60) as client:

        def held():
            return robot.wait_for(robot.send(line(robot.pose, (0, 0, 0), 0.1)), State.HOLDING)

        robot.start_follower()
        assert client.execute(held()).succeeded
        plan = held()
        robot.wait(0.2)
        robot.follower.stop(signal.SIGKILL)  # so that it says nothing of the plan
        robot.reports.clear()
        robot.start_follower()
        with pytest.raises(ConnectionLostError, match="the follower ended"):
            client.execute(plan, timeout=1.0)


def test_a_missing_follower_is_named():
    namespace = unique_namespace()
    missing = pytest.raises(ConnectionLostError, match=f"{namespace}/riem_lfd/execute")
    with Client(namespace, patience=0.2) as client, missing:
        client.run()
