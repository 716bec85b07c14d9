"""The checks of a plan, along the whole curve between its waypoints.

A segment is a quintic. In Bézier form, its control points bound how fast it moves, so the slack
found at one place tells how far along it can next be violated.
"""

import math

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import METRES_PER_RADIAN, Array
from riem_lfd_ros.planning.kernels.corridor import witness
from riem_lfd_ros.planning.kernels.curve import Bezier, point, segment
from riem_lfd_ros.planning.kernels.geometry import (
    angular_dot,
    length,
    linear_dot,
    minus,
    mix,
)
from riem_lfd_ros.planning.kernels.solids import TRACE_STEP, closest
from riem_lfd_ros.skill.arrays import (
    ANGLE,
    FLOOR,
    RADIUS,
    TIME,
    Limits,
    Shown,
)

# With less slack than this, look for a better witness before taking small steps.
GOOD_SLACK = 0.002


@kernel
def _fastest(b: Bezier) -> tuple[float, float]:
    """Return bounds on the segment's pose distance, and on its height, per unit of u."""
    pose_rate, height_rate = 1e-12, 1e-12
    for k in range(5):
        step = minus(b[k + 1], b[k])
        pose_rate, height_rate = max(pose_rate, length(step)), max(height_rate, abs(step[2]))
    return 5.05 * pose_rate, 5 * height_rate  # 1% for normalising the quaternion


@kernel
def limit_use(table: Array, limits: Limits) -> float:
    """Return the factor by which time must stretch for the curve just to keep to every limit."""
    speed = spin = push = twist = 0.0
    for i in range(len(table) - 1):
        b, rate = segment(table, i), 1 / (table[i + 1, TIME] - table[i, TIME])
        before = mix(5 * rate, b[1], -5 * rate, b[0])
        for k in range(4):
            after = mix(5 * rate, b[k + 2], -5 * rate, b[k + 1])
            change = mix(4 * rate, after, -4 * rate, before)
            # The part of q̈ along q only keeps q on the sphere.
            along = angular_dot(change, mix(1 - k / 3, b[0], k / 3, b[5]))
            speed = max(speed, linear_dot(after, after))
            spin = max(spin, angular_dot(after, after))
            push = max(push, linear_dot(change, change))
            twist = max(twist, angular_dot(change, change) - along**2)
            before = after
    return max(
        math.sqrt(speed) / limits.speed,
        2 * math.sqrt(spin) / limits.angular_speed,
        math.sqrt(math.sqrt(push) / limits.acceleration),
        math.sqrt(2 * math.sqrt(twist) / limits.angular_acceleration),
    )


@kernel
def leaves_corridor(table: Array, shown: Shown, allowance: Array) -> float:
    """Return the first time at which the curve is outside its (N, 3) allowance, or −1."""
    poses, columns, hint = shown.poses, shown.columns, -1
    for i in range(len(table) - 1):
        b = segment(table, i)
        pose_rate, height_rate = _fastest(b)
        d_radius = allowance[i + 1, RADIUS] - allowance[i, RADIUS]
        d_angle = allowance[i + 1, ANGLE] - allowance[i, ANGLE]
        d_floor = allowance[i + 1, FLOOR] - allowance[i, FLOOR]
        pose_rate += max(abs(d_radius), METRES_PER_RADIAN * abs(d_angle))
        height_rate += abs(d_floor)
        u = 0.0
        while u < 1:
            pose = point(b, u) if u > 0 else b[0]
            radius, angle = allowance[i, RADIUS] + u * d_radius, allowance[i, ANGLE] + u * d_angle
            hint, room = witness(poses, columns, hint, pose, radius, angle, GOOD_SLACK)
            height = pose[2] - allowance[i, FLOOR] - u * d_floor
            if not (room >= TRACE_STEP and height >= TRACE_STEP):
                return (1 - u) * table[i, TIME] + u * table[i + 1, TIME]
            u += min(room / pose_rate, height / height_rate)
    return -1.0


@kernel
def contact(table: Array, solids: Array, clearance: float, since: float) -> tuple[float, int]:
    """Return when the curve first comes within `clearance` of a solid, and which; or −1 twice."""
    for i in range(len(table) - 1 if len(solids) else 0):
        began, span = table[i, TIME], table[i + 1, TIME] - table[i, TIME]
        b, u = segment(table, i), max(0.0, (since - began) / span)
        rate = _fastest(b)[0]
        while u <= 1:
            index, distance = closest(solids, point(b, u))
            if distance < clearance:
                return began + u * span, index
            u += max(distance - clearance, TRACE_STEP) / rate
    return -1.0, -1
