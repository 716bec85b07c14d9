"""Move a key pose for good, with everything that belongs to it."""

from dataclasses import replace

import numpy as np

from riem_lfd_ros.geometry.poses import Array, pose_distance
from riem_lfd_ros.planning.scene.anchoring import Anchoring
from riem_lfd_ros.planning.scene.blending import LEAST_RIGID
from riem_lfd_ros.planning.scene.layout import GOES_ALONG
from riem_lfd_ros.planning.scene.scenes import Scenes
from riem_lfd_ros.skill.frames import TaskFrame
from riem_lfd_ros.skill.model import Model
from riem_lfd_ros.skill.spread import Spread, link_widths
from riem_lfd_ros.skill.stages import Stage


def with_key_pose_moved(model: Model, k: int, offset: Array) -> Model:
    """Return the model with key pose `k` moved by (3,) metres in the reference scene.

    Raises:
        PlanError: It would lie too far from where it was shown.
    """
    stages, shift = list(model.task.stages), np.r_[offset, np.zeros(4)]
    moving = [k, *_going_along(model, k, -1), *_going_along(model, k, 1)]
    scenes = Scenes(model.as_shown())
    at = {stages[n].name: stages[n].pose + shift for n in moving}
    moved = scenes.placed(scenes.request(None, at, 0)).model
    for n, there in enumerate(moved.task.stages):
        stages[n] = replace(stages[n], pose=there.pose, frame=_moved_frame(stages[n], there.pose))
    expects = tuple(replace(each, position=each.position + offset) for each in stages[k].expects)
    stages[k] = replace(stages[k], expects=expects)

    # Passes that lay side by side may have come apart, and a link between them is then no way.
    r, radius = moved.roadmap, model.settings.planning.corridor_radius
    corridor = Spread(r.consensus, r.axes, r.half_widths, r.smoothing)
    widths = link_widths(r.poses, corridor, r.segment_starts, r.pairs, radius)
    return replace(model, roadmap=replace(r, link_widths=widths)).with_stages(stages)


def _going_along(model: Model, k: int, step: int) -> list[int]:
    """Return the key poses before or after `k` that move with it.

    They are those that follow its frame, and those on its way in or out. If the end stayed
    above a raised release, the open hand would go down into the part.
    """
    stages, (nodes, places) = model.task.stages, model.main_route
    key, path = stages[k], model.roadmap.consensus[nodes, :3]
    if key.kind in ("start", "move"):
        return []
    along, own = list[int](), _followed(stages, k) if key.frame else None
    for n in range(k + step, len(stages) if step > 0 else -1, step):
        stage = stages[n]
        if step > 0 and stage.frame is not None and stage.frame.follows:
            along += range(k + 1 + len(along), n + 1)
            continue
        is_elsewhere = own and stage.frame and _followed(stages, n).object != own.object
        if is_elsewhere or stage.loads is not None or stage.expects or key.kind == "end":
            break
        first, last = sorted(places[[k, n]])
        way = path[first : last + 1] - path[places[k]]
        is_near = np.linalg.norm(way, axis=1).max() <= GOES_ALONG
        is_above = np.linalg.norm(way[:, :2], axis=1).max() <= LEAST_RIGID
        if is_near or is_above:
            along.append(n)
    return along


def _followed(stages: tuple[Stage, ...], k: int) -> TaskFrame:
    """Return the frame that carries framed stage `k`: its own, or that of a stage before."""
    return next(s.frame for s in stages[k::-1] if s.frame is not None and not s.frame.follows)


def _moved_frame(stage: Stage, pose: Array) -> TaskFrame | None:
    """Return a stage's frame as if each recording had shown it at another pose.

    Plans use only the symmetric turns that were shown, and a move must not change which those are.
    """
    frame = stage.frame
    if frame is None or frame.turns == 1:
        return frame
    before, after = Anchoring(stage, frame), Anchoring(replace(stage, pose=pose), frame)
    held, tools = frame.tool_in_effector[None], frame.shown_tools.copy()
    for tool, lay in zip(tools, frame.shown_objects[:, None], strict=False):
        variants = before.tools(lay, held)
        shown = pose_distance(variants, tool).argmin()
        tool[:3] += (after.tools(lay, held) - variants)[shown, :3]
    return replace(frame, shown_tools=tools)
