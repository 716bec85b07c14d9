"""Time from a moved obstacle or object to the first changed command.

    python benchmarks/reaction.py [--trials 10] [--only obstacle|object]

The planner and the follower are processes on real DDS, in joint mode on a stand-in Panda. The
obstacle's time counts from its marker. The object's counts from the move, which a 30 Hz camera
must see twice, less that camera's own delay. Commands change once the replan takes over.
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))

from support.arm import HOME, SECOND, Hand, TrajectoryController, panda
from support.camera import FRAME_RATE, LATE_FRAMES, Camera
from support.planner import ball
from support.ros import wait_until
from support.stand_in import StandIn
from support.workcell import block_and_target
from trajectory_msgs.msg import MultiDOFJointTrajectory
from visualization_msgs.msg import Marker, MarkerArray

from riem_lfd_ros import Skill
from riem_lfd_ros.execution.status import State
from riem_lfd_ros.files import example_skill_directory
from riem_lfd_ros.robot.inverse_kinematics import reach
from riem_lfd_ros.ros import messages
from riem_lfd_ros.ros.client import Client
from riem_lfd_ros.sim.processes import keep_on_loopback

SKILLS = {"obstacle": "cup_around_post", "object": "block_on_target"}
OBJECT_SHIFT = np.eye(7)[1] * 0.025


class Trials:
    """Each trial starts the skill anew, changes the scene in mid-motion and stops the arm."""

    def __init__(self, robot, client):
        self.robot, self.client, self.random = robot, client, np.random.default_rng(0)
        self.camera = Camera(robot, block_and_target())
        self.plans = robot.probe.collect(MultiDOFJointTrajectory, messages.TRAJECTORY_TOPIC)
        self.markers = robot.probe.publisher(MarkerArray, "riem_lfd/obstacles", subscribers=2)

    def run(self, kind, start):
        """Return the seconds to the replan and to its takeover, and how many replans it took."""
        robot = self.robot
        robot.controller, robot.hand = TrajectoryController(reach(panda(), start, HOME)), Hand()
        self.camera.objects = block_and_target()
        self.markers.publish(MarkerArray(markers=[Marker(action=Marker.DELETEALL)]))
        robot.wait(1.0)
        self.plans.clear()
        first = self.client.plan(after="start")
        wait_until(lambda: robot.commanded.plan_id == first.plan_id and robot.commanded.time)
        wait_until(lambda: (robot.commanded.time or 0) > 0.4)
        robot.wait(self.random.uniform(0, 0.2))
        changed = self.change(kind, messages.from_trajectory(self.plans[0]).trajectory)
        ended = robot.wait_for(first.plan_id)
        replans = {plan.plan_id: plan for plan in map(messages.from_trajectory, self.plans[1:])}
        self.client.stop()
        wait_until(lambda: robot.commanded.state is None)
        if ended.state is not State.REPLACED:
            since = (report for report in robot.reports if report.plan_id >= first.plan_id)
            print("  no takeover:", *since, sep="\n    ")
            return None
        taken = replans[int(ended.values["successor"].replace(".", ""))]
        moments = np.array([min(replans), taken.takeover.moment])
        return *(moments - changed) / SECOND, list(replans).index(taken.plan_id) + 1

    def change(self, kind, plan):
        """Put a ball on the plan or shift the block, and return the time in nanoseconds."""
        marker = ball(plan.positions[np.abs(plan.positions[:, 1]).argmin()], 0.03)
        now = self.robot.now
        if kind == "obstacle":
            self.markers.publish(MarkerArray(markers=[marker]))
        else:
            self.camera.objects["block"] = self.camera.objects["block"] + OBJECT_SHIFT
            now += LATE_FRAMES * SECOND // FRAME_RATE
        return now


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--only", nargs="+", choices=SKILLS, default=SKILLS)
    options = parser.parse_args()
    keep_on_loopback(os.environ)
    models = example_skill_directory().parent
    with StandIn(wall_time=True) as robot, Client(robot.namespace) as client:
        robot.start("riem_lfd_ros.ros.planner.node", {"skills": models})
        robot.start_follower()
        wait_until(lambda: any("follower" in report.values for report in robot.reports), 600)
        trials = Trials(robot, client)
        print("| Moved | Taken over | At once | Replan made, ms | First changed command, ms |")
        print("|---|---|---|---|---|")
        for kind in options.only:
            client.select(SKILLS[kind])
            start = Skill.load(models / SKILLS[kind]).key_poses[0].pose
            results = [trials.run(kind, start) for _ in range(options.trials)]
            if not (rows := np.array([result for result in results if result])).size:
                continue
            made, taken = (
                f"{1000 * np.median(column):.0f}, at most {1000 * column.max():.0f}"
                for column in rows.T[:2]
            )
            counts = f"{len(rows)} of {options.trials} | {(rows[:, 2] == 1).sum()}"
            print(f"| {kind} | {counts} | {made} | {taken} |")


if __name__ == "__main__":
    main()
