# What the planner does differently for the simulated Panda.
/**:
  ros__parameters:
    limit_headroom: 2.0 # Up to the follower's limits, 0.5 m/s and 2 rad/s
