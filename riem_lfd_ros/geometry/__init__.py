"""Poses, trajectories and solids."""
