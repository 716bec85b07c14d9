# A CRISP Cartesian controller, with its pose_broadcaster. See docs/follower.md.
# Written from the sources of crisp_controllers; it has not run against them.
/**:
  ros__parameters:
    mode: cartesian
    # CRISP ignores frame_id: base_frame must coincide with the root of its URDF, and tool_frame
    # must be its end_effector_frame.
    base_frame: fr3_link0
    tool_frame: fr3_hand_tcp
    command_topic: target_pose
    pose_topic: current_pose
    auto_execute: false

    # An impedance controller trails its target, and rests beside it.
    start_tolerance: 0.02
    start_degrees: 6.0
    tracking_tolerance: 0.06
    tracking_degrees: 20.0
    success_tolerance: 0.015
    success_degrees: 5.0
    state_timeout: 0.1
