# The Robotiq's controller, for `spawner --param-file`. The arm keeps ur_robot_driver's own.
robotiq_gripper_controller:
  ros__parameters:
    type: parallel_gripper_action_controller/GripperActionController
    joint: robotiq_85_left_knuckle_joint
    goal_tolerance: 0.02
    # A grasp ends in a stall.
    allow_stalling: true
