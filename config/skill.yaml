# The defaults. Give `riem-lfd train --config` a file with any of these; the skill keeps them.
training:
  # Size of the latent space (2 to 8)
  latent_dimensions: 4
  # Units in each hidden layer of the three networks (16 to 256)
  width: 64
  # Midpoint steps of the neural ODE (4 to 64)
  ode_steps: 10
  # Optimiser steps on the ELBO (10 to 100000)
  vae_iterations: 400
  # Roadmap paths that the neural ODE learns from (50 to 50000)
  teacher_paths: 1000
  # Optimiser steps that fit the field to those paths (10 to 100000)
  regression_iterations: 400
  # Optimiser steps through the ODE solver (0 to 100000)
  ode_iterations: 25
  # 1 follows the demonstrations' consensus; 0 takes the shortest way (0 to 1)
  imitation_weight: 1.0
  # The object and the symmetry of a key pose, in place of what is learnt. For example
  # {grasp: nut, release: {object: peg, turns: 4}}; the object may be `base`, and the turns `any`
  anchors: []
planning:
  # Tool speed limit, m/s (0.001 to 3)
  max_speed: 0.25
  # Tool acceleration limit, m/s² (0.01 to 20)
  max_acceleration: 1.0
  # Tool angular speed limit, rad/s (0.01 to 10)
  max_angular_speed: 1.0
  # Tool angular acceleration limit, rad/s² (0.01 to 50)
  max_angular_acceleration: 4.0
  # Factor on the demonstrated speed of timed recordings (0.05 to 20)
  pace: 1.0
  # Greatest pose distance from a demonstrated pose, m (0.005 to 0.5)
  corridor_radius: 0.04
  # Greatest angle from that demonstrated pose, degrees (2 to 90)
  corridor_degrees: 15.0
  # Least half-width of the corridor, angles in proportion, m (0.001 to 0.5)
  min_corridor_radius: 0.001
  # The same between two key poses only, such as [[grasp, release, 0.02]]
  widen: []
  # Greatest dip below the lowest demonstrated height, m (0.001 to 1)
  floor_margin: 0.005
  # Greatest pose distance of a start or goal from the demonstrations, m (0.005 to 1)
  reach: 0.075
  # Greatest distance of an object, or the start, from where one was shown, m (0 to 5)
  object_reach: 0.5
  # Greatest tilt of an object from how one was shown, degrees (0 to 180)
  object_degrees: 20.0
  # What must clear obstacles: ball, franka_hand, or spheres [[x, y, z, radius], ...] in the tool's
  # frame. auto is the Franka hand for its tool frames, unless tool_radius is changed; else the ball
  tool_shape: auto
  # Radius of a ball around the tool point, as its shape, m (0 to 0.5)
  tool_radius: 0.02
  # Radius of a ball that holds the load, m; 0 goes by the grasp's width (0 to 0.5)
  load_radius: 0.0
  # Gap from tool and load to an obstacle, m (0 to 0.5)
  obstacle_margin: 0.005
  # Whether a wrench guards, presses and sets down
  use_force: true
  # Force that stops the tool where none was recorded, N (5 to 1000)
  max_force: 50.0
  # The same where it was, beyond 1.5 times the greatest shown there, N (5 to 1000)
  force_margin: 20.0
  # How far before and beyond its plan the tool feels for a surface, m (0.002 to 0.05)
  contact_reach: 0.02
  # Greatest depth of a soft arm's command below that plan, m (0.002 to 0.2)
  max_press_offset: 0.12
