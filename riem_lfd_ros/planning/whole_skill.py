"""The whole skill: geodesics chained through its key poses."""

from collections.abc import Iterator

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array, arc_lengths, pose_distance
from riem_lfd_ros.geometry.solids import Scene
from riem_lfd_ros.geometry.trajectory import MotionState, Plan, Stop
from riem_lfd_ros.planning.chains import held, joint_source, then
from riem_lfd_ros.planning.geodesics import Geodesics
from riem_lfd_ros.planning.kernels.geometry import Pose, spread, travelled
from riem_lfd_ros.planning.requests import key_index
from riem_lfd_ros.planning.routes import bent
from riem_lfd_ros.planning.takeover import take_over
from riem_lfd_ros.skill.arrays import TIME
from riem_lfd_ros.skill.model import KeyPose, Model

FOLLOWS_WITHIN = 0.01  # metres between the neural ODE's path and a demonstrated leg
COMPARED_POINTS = 50
COMPARED_LEGS = 8
OPENING_NEEDS_REST = "the skill must first open the gripper, at rest; stop the arm, or wait"


class WholeSkillPlanner:
    """Plans all of a skill, or what is left of it."""

    def __init__(self, model: Model, geodesics: Geodesics) -> None:
        self.model, self.geodesics = model, geodesics
        self.keys, self.marks = model.task.key_poses, model.task.marks

    def plan(self, state: MotionState | None, after: str | None, scene: Scene) -> Plan:
        """Plan from `state`, or the first key pose, through the key poses that follow `after`."""
        if not self.keys:
            raise PlanError(
                Code.NO_PATH, "a jump or gap breaks every recording, so the whole motion is unknown"
            )
        if after is not None:
            leg = key_index(self.model, after)
        else:
            leg = 0 if state is None else self._leg_at(state.pose)
        if leg == len(self.keys) - 1:
            raise PlanError(Code.COMPLETE, "the skill is complete; go to its start to run it again")
        state = state or MotionState(self.keys[leg].pose, np.zeros(6), np.zeros(6))
        # The gripper must be open for the first grasp, but only a tool at rest can wait for it.
        opens, moving = leg == 0 and self.keys[0].gripper is not None, state.velocity.any()
        if opens and moving and after is None:
            raise PlanError(Code.BUSY, OPENING_NEEDS_REST)
        for key in self.keys[leg + 1 :]:
            self.geodesics.admit(tuple(key.pose.tolist()), f"key pose {key.name}", scene)

        first = take_over(
            self.geodesics, state, lambda pose: self._leg(leg, pose, scene), [], scene
        )
        parts = [first]
        for k in range(leg + 1, len(self.keys) - 1):
            parts.append(self._leg(k, tuple(self.keys[k].pose.tolist()), scene))

        table, stops = first.table()[:1], []
        if opens and not moving:
            stops.append(_stop(self.keys[0], 0.0))
        for part, key in zip(parts, self.keys[leg + 1 :], strict=True):
            table = then(table, part.table())
            stops.append(_stop(key, float(table[-1, TIME])))
            table = held(table, key.hold)
        return Plan.from_table(table, joint_source(part.source for part in parts), tuple(stops))

    def _places(self, leg: int, pose: Array) -> list[tuple[float, int, int]]:
        """Return for each demonstration its distance from a pose, its nearest node and its end."""
        poses, places = self.model.roadmap.poses, []
        for first, last in self.marks[:, leg : leg + 2].tolist():
            apart = pose_distance(poses[first : last + 1], pose)
            places.append((float(apart.min()), first + int(apart.argmin()), last))
        return places

    def _leg_at(self, pose: Array) -> int:
        """Return the leg that a pose lies on, or refuse where more than one could be meant."""
        radius, poses = self.geodesics.limits.radius, self.model.roadmap.poses
        self.geodesics.admit(tuple(pose.tolist()), "start", Scene(()))
        places = [min(self._places(leg, pose)) for leg in range(len(self.keys) - 1)]
        best = int(np.argmin([place[0] for place in places]))

        def agrees(leg: int) -> bool:
            """Whether only a plain turn right here parts a leg from the nearest one."""
            between = range(min(leg, best) + 1, max(leg, best) + 1)
            demo = self.marks[:, best + 1].tolist().index(places[best][2])
            nodes = [places[best][1], *self.marks[demo, between]]
            return arc_lengths(poses[min(nodes) : max(nodes) + 1])[-1] <= 1.5 * radius and not any(
                self.keys[k].hold or self.keys[k].gripper is not None for k in between
            )

        def is_passing(leg: int) -> bool:
            """Whether a leg comes near only with the end that it shares with the nearest one."""
            shared = self.marks[:, max(leg, best)]
            clear_of_it = places[leg][0] > places[best][0] + radius / 4
            return abs(leg - best) == 1 and places[leg][1] in shared and clear_of_it

        near = [leg for leg, place in enumerate(places) if place[0] <= places[best][0] + radius]
        if all(agrees(leg) or is_passing(leg) for leg in near):
            return best
        choices = " or ".join(f"after {self.keys[leg].name!r}" for leg in near)
        raise PlanError(
            Code.PROGRESS_UNKNOWN,
            f"the skill passes this start more than once, so it could be {choices}; "
            "name the last key pose done (`after`), or plan to a key pose",
        )

    def _leg(self, leg: int, start: Pose, scene: Scene) -> Plan:
        goal = tuple(self.keys[leg + 1].pose.tolist())
        found = self.geodesics.leg(start, goal, scene, self._candidates(leg, start, goal))
        return Plan.from_table(found.table, found.source)

    def _candidates(self, leg: int, start: Pose, goal: Pose) -> Iterator[tuple[Array, str]]:
        """Yield the neural ODE's path if it follows a demonstrated leg, then those legs."""
        consensus, limits = self.model.roadmap.consensus, self.geodesics.limits
        places = sorted(self._places(leg, np.array(start)))[:COMPARED_LEGS]
        shown = [
            bent(consensus[node : last + 1], start, goal)
            for distance, node, last in places
            if distance <= min(limits.reach, places[0][0] + limits.radius)
        ]
        path = self.geodesics.node_path(start, goal)
        if len(path) and (
            not shown or min(_apart(path, other) for other in shown) < FOLLOWS_WITHIN
        ):
            yield path, "node"
        for other in shown:
            yield self.geodesics.routes.inside(other), "repaired"


def _stop(key: KeyPose, time: float) -> Stop:
    return Stop(key.name, time, key.hold, key.gripper, key.grasp)


def _apart(first: Array, second: Array) -> float:
    """Return the greatest distance between two paths at equal shares of their lengths."""
    evenly = (spread(path, travelled(path), COMPARED_POINTS) for path in (first, second))
    return float(pose_distance(*evenly).max())
