"""The nodes that stand between Gazebo and ROS."""
