# Where one of a skill's objects lies. An empty frame is the skill's base frame.
string name
geometry_msgs/PoseStamped pose
