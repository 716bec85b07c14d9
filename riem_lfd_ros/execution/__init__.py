"""Running a task, with no ROS: the protocol, the coordinator and the follower."""
