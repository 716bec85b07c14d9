"""Pick with one skill and place with another. THIS MOVES THE ARM.

    ros2 launch riem_lfd_ros planner.launch.py skills:=my_skills follower:=fr3
    python examples/chain_skills.py pick place

The follower watches the object from the first skill's grasp to the second's release.
"""

import argparse
import sys

from riem_lfd_ros.ros.client import Client

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("skills", nargs="+", help="their names, in order")
parser.add_argument("--namespace", default="")
arguments = parser.parse_args()

with Client(arguments.namespace) as robot:
    for name in arguments.skills:
        robot.select(name)
        # Each skill must begin within reach of where the one before it ended.
        status = robot.run(after="start")
        if not status.succeeded:
            sys.exit(f"{name}: {status}")
        hand = robot.hand()
        print(f"{name} is done" + (f", and the hand is {hand.state}" if hand else ""))
