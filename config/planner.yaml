# The planner's parameters, at their defaults. `ros2 param describe` gives each one's range.
/**:
  ros__parameters:
    skill: ""           # The skill's folder, or its name in skills; empty for the bundled example
    skills: ""          # A folder of skills
    objects: ""         # The objects to read; with none named, all that the skills need
    max_object_age: 2.0 # s
    base_frame: ""      # For a skill whose recordings name no frames
    tool_frame: ""
    tool_shape: ""      # As in skill.yaml, but spheres are text too; empty for the skill's own
    pose_source: auto   # auto, tf or topic
    max_pose_age: 1.0   # s
    resume_after: ""    # The last key pose done, where the planner cannot know it
    retries: 2          # After a missed grasp or a misplaced part, where the follower has auto_execute
    limit_headroom: 1.0 # How far a speed factor above 1 may raise the speed limits; 1 is not at all
    log_folder: ""      # For the logs of runs; empty for riem_lfd/runs in ROS's home
    log_megabytes: 50.0 # Of all those logs together; 0 keeps none

    # Each planning setting of skill.yaml is a parameter too. It has the value that the skill was
    # saved with unless you set it, so none is set here. For example:
    # max_speed: 0.1
    # tool_radius: 0.05
