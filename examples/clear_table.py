"""Put every block on the table into a grid of places. THIS MOVES THE ARM.

    python examples/clear_table.py

The planner serves a pick and place of a `block` on a `target`, such as the bundled one. A detector
publishes all blocks as a `PoseArray` on `riem_lfd/objects/block`.
"""

import argparse
import sys
import threading
import time

import rclpy
from geometry_msgs.msg import Point, Pose, PoseArray
from rclpy.executors import SingleThreadedExecutor

from riem_lfd_ros import Code
from riem_lfd_ros.ros.client import Client

PLACES = [Pose(position=Point(x=x, y=y)) for x in (0.42, 0.54) for y in (0.04, 0.16)]
# These may pass by themselves: a hand was in the view, or a part was still rolling.
ASK_AGAIN = {Code.OBJECT_MISSING, Code.OBJECT_STALE, Code.OBJECT_MOVED, Code.BUSY, Code.LATE}
MOST_FAILURES = 5  # in a row

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("--namespace", default="")
parser.add_argument("--speed", type=float, default=1.0)
arguments = parser.parse_args()

# The places are published as if a camera saw them. The planner then chooses a free one.
rclpy.init(args=[], signal_handler_options=rclpy.SignalHandlerOptions.NO)
node = rclpy.create_node("grid", namespace=arguments.namespace)
grid = node.create_publisher(PoseArray, "riem_lfd/objects/target", 1)
node.create_timer(0.1, lambda: grid.publish(PoseArray(poses=PLACES)))
executor = SingleThreadedExecutor()
executor.add_node(node)
spinning = threading.Thread(target=executor.spin)
spinning.start()

failures = 0
try:
    with Client(arguments.namespace) as robot:
        while (status := robot.run(retries=2, speed=arguments.speed)).code is not Code.COMPLETE:
            if status.succeeded and status.verified:
                failures = 0
                print(f"placed within {1000 * status.errors['block']:.1f} mm")
            elif status.code in ASK_AGAIN and (failures := failures + 1) < MOST_FAILURES:
                time.sleep(1.0)
            else:
                sys.exit(f"a person is needed: {status}")
    print(status.reason)
finally:
    executor.shutdown()
    spinning.join()
