"""Time /plan_geodesic from another process, beside an empty reply and the plan alone.

    python benchmarks/service.py [--calls 200]

The empty reply comes from a node that does nothing else, so it is the cost of rclpy and DDS.
"""

import argparse
import os
import sys
import time

import numpy as np
import rclpy
from nav_msgs.srv import GetPlan

from riem_lfd_ros import Skill
from riem_lfd_ros.files import example_skill_directory
from riem_lfd_ros.ros.common.running import run_node
from riem_lfd_ros.ros.messages import to_path, to_pose
from riem_lfd_ros.sim.processes import Processes, Program, keep_on_loopback

NAMESPACE = "/service_benchmark"
# The planner draws each plan after its reply; a client's next request rarely comes sooner.
PAUSE_SECONDS = 0.03


def fixed_replies():
    """Return a node that answers with no poses, and with a plan that was made beforehand."""
    node = rclpy.create_node("fixed_replies", namespace=NAMESPACE)
    stored = GetPlan.Response(plan=to_path(Skill.load(example_skill_directory()).plan(), 1, "base"))
    node.create_service(GetPlan, "empty", lambda _, reply: reply)
    node.create_service(GetPlan, "stored", lambda *_: stored)
    return node


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--calls", type=int, default=200)
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    keep_on_loopback(os.environ)
    os.environ["ROS_DOMAIN_ID"] = "18"
    if options.serve:
        run_node(fixed_replies)
        return

    skill = Skill.load(example_skill_directory())
    skill.warm_up()
    start, goal = skill.demonstrations[0][[0, -1]]
    request = GetPlan.Request()
    request.start.pose, request.goal.pose = to_pose(start), to_pose(goal)
    rclpy.init(args=[])
    node, processes = rclpy.create_node("client", namespace=NAMESPACE), Processes()

    def caller(service, has_poses):
        client = node.create_client(GetPlan, service)
        if not client.wait_for_service(600):
            sys.exit(f"nothing offers {client.srv_name}")

        def call():
            reply = client.call_async(request)
            rclpy.spin_until_future_complete(node, reply, timeout_sec=30)
            assert bool(reply.result().plan.poses) == has_poses

        return call

    planner = [sys.executable, "-m", "riem_lfd_ros.ros.planner.node", "--ros-args"]
    planner += ["-r", f"__ns:={NAMESPACE}", "--disable-stdout-logs"]
    try:
        processes.start(Program("planner", planner))
        processes.start(Program("fixed replies", [sys.executable, __file__, "--serve"]))
        sides = {
            "skill.plan, in process": lambda: skill.plan(start, goal),
            "an empty reply": caller("empty", False),
            "a stored reply, 100 poses": caller("stored", True),
            "plan_geodesic": caller("plan_geodesic", True),
        }
        seconds = {name: [] for name in sides}
        for _ in range(options.calls):
            for name, side in sides.items():
                time.sleep(PAUSE_SECONDS)
                began = time.perf_counter()
                side()
                seconds[name].append(time.perf_counter() - began)
    finally:
        processes.stop()
        rclpy.try_shutdown()
    print(f"{'ms':26}   median      p99")
    for name, times in seconds.items():
        print(f"{name:26}", *(f"{1000 * x:8.2f}" for x in np.percentile(times, [50, 99])))


if __name__ == "__main__":
    main()
