"""Feel contact: the guard, the press and setting down, free of ROS."""
