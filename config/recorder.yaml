# The defaults of recorder_node. Copy this file, and pass it as params_file:=FILE.
/**/recorder_node:
  ros__parameters:
    # A relative folder is in the working directory.
    folder: demos
    # The pose of tool_frame in base_frame is recorded. A pose topic needs only tool_frame.
    base_frame: ""
    tool_frame: ""
    # A PoseStamped topic. If empty: TF, or current_pose where tf2_ros is not installed.
    pose_topic: ""
    # The gripper's driven joints: auto, none, or "left,right". See docs/grippers.md.
    gripper_joints: auto
    # If not 1, the width is the sum of their positions times this.
    gripper_scale: 1.0
    # TF frames, or PoseStamped topics under riem_lfd/objects: "nut,peg".
    # Or any other frame or topic: "nut=tag36h11:3,peg=/aruco_poses".
    objects: ""
    # A force sensor's WrenchStamped topic, and whether its wrench acts on the tool or the environment.
    wrench_topic: ""
    wrench_acts_on: auto
