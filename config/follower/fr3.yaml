# A Franka FR3 under franka_ros2, started with config/controllers/fr3.yaml. See docs/robot.md.
# Written from the sources of franka_ros2; it has not run on a robot.
/**:
  ros__parameters:
    mode: joint
    base_frame: fr3_link0
    tool_frame: fr3_hand_tcp
    command_topic: fr3_arm_controller/joint_trajectory
    auto_execute: false

    # Not joint_states, which repeats old positions under new stamps when the robot falls silent.
    joint_states_topic: franka/joint_states
    joint_acceleration: [10.0]
    joint_jerk: [5000.0]
    # Its speed limit falls to zero up to 0.16 rad before the position limits of its URDF.
    joint_margin: 0.16
    publish_pose: true

    # The controller has no integral gain, so friction leaves an error at rest.
    start_tolerance: 0.01
    start_degrees: 3.0
    tracking_tolerance: 0.025
    tracking_degrees: 8.0
    success_tolerance: 0.005
    success_degrees: 2.0
    state_timeout: 0.1

    # To use the wrench, read docs/force.md and set its topic. It is an estimate from the joints'
    # torques, in fr3_hand_tcp, positive where the robot pushes.
    # wrench_topic: franka_robot_state_broadcaster/external_wrench_in_stiffness_frame
    wrench_acts_on: environment

    gripper: franka
    gripper_topic: franka_gripper
    finger_states_topic: franka_gripper/joint_states
    finger_joints: [fr3_finger_joint1, fr3_finger_joint2]
