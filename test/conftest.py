"""Seed Hypothesis, and keep all ROS and Gazebo traffic away from any real robot."""

import os
import signal
import tempfile

from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

for inherited in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS_LOCALHOST_ONLY", "GZ_RELAY"):
    os.environ.pop(inherited, None)
ros_home = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)  # spares the user's logs of runs
os.environ.update(
    ROS_HOME=ros_home.name,
    ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST",
    ROS_DOMAIN_ID=str(20 + os.getpid() % 80),
    GZ_IP="127.0.0.1",
    GZ_PARTITION=f"riem_lfd_test_{os.getpid()}",
    MPLBACKEND="Agg",
)
# A shell's background job ignores Ctrl-C, and so would the programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
