"""The follower's decisions, and the motion that it sends to a controller."""
