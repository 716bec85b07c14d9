"""Carry a skill from the scene that it was learnt in to the present one."""
