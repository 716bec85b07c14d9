# A UR5e with a Robotiq 2F-85 under ur_robot_driver. See docs/ur5e.md.
# Written from the sources of both drivers; it has not run on a robot.
# The recorder reads its frames and gripper from this file too: pass it as params_file.
/**:
  ros__parameters:
    mode: joint
    base_frame: base_link
    tool_frame: tcp
    command_topic: scaled_joint_trajectory_controller/joint_trajectory
    program_topic: io_and_status_controller/robot_program_running
    auto_execute: false

    joint_states_topic: joint_states
    # A UR limits torque, not acceleration. This is the limit of ur_moveit_config.
    joint_acceleration: [5.0]
    publish_pose: true
    pose_topic: current_pose

    start_tolerance: 0.005
    start_degrees: 2.0
    tracking_tolerance: 0.025
    tracking_degrees: 8.0
    success_tolerance: 0.001
    success_degrees: 0.5
    state_timeout: 0.1

    # To use the wrench, read docs/force.md and set its topic. Its frame, tool0_controller, must be
    # on TF. The driver does not state its sign, so check that.
    # wrench_topic: force_torque_sensor_broadcaster/wrench
    wrench_acts_on: tool

    gripper: parallel_gripper_command
    gripper_topic: robotiq_gripper_controller/gripper_cmd
    finger_joints: [robotiq_85_left_knuckle_joint]
    gripper_open: 0.0
    gripper_closed: 0.7929
    gripper_stroke: 0.085
    # It reports in steps of 0.4 mm, and may close a few short of the last.
    gripper_empty_width: 0.002
