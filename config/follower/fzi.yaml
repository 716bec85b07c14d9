# An FZI cartesian_controllers controller with solver.publish_state_feedback: true.
# See docs/follower.md. Written from its sources; it has not run against them.
/**:
  ros__parameters:
    mode: cartesian
    # These must be the controller's robot_base_link and end_effector_link.
    base_frame: base_link
    tool_frame: tool0
    command_topic: cartesian_compliance_controller/target_frame
    pose_topic: cartesian_compliance_controller/current_pose
    auto_execute: false

    start_tolerance: 0.01
    start_degrees: 3.0
    tracking_tolerance: 0.06
    tracking_degrees: 20.0
    success_tolerance: 0.005
    success_degrees: 2.0
    state_timeout: 0.1
