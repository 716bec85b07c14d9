"""From demonstrations to a skill."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from numbers import Integral

import numpy as np
import torch
from rich.console import Console
from rich.progress import Progress

from riem_lfd_ros.demonstrations.cleaning import Segment
from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.loading import common_frames
from riem_lfd_ros.errors import SettingsError
from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.learning.alignment import facing
from riem_lfd_ros.learning.field import learn_field
from riem_lfd_ros.learning.manifold import learn_manifold
from riem_lfd_ros.learning.metric import curve_length
from riem_lfd_ros.learning.optimiser import Track
from riem_lfd_ros.learning.quality import measure
from riem_lfd_ros.learning.selection import select_segments
from riem_lfd_ros.learning.structure import find_structure, with_metric
from riem_lfd_ros.learning.teacher import teacher_paths
from riem_lfd_ros.learning.vae import PoseVae
from riem_lfd_ros.planning.routes import RoadmapPlanner
from riem_lfd_ros.planning.skill import Skill
from riem_lfd_ros.settings import Settings
from riem_lfd_ros.skill.model import Model, Roadmap, Weights
from riem_lfd_ros.skill.summary import quality_lines

EDGE_POINTS = 5


def train(
    demonstrations: Sequence[Demonstration],
    seed: int = 0,
    settings: Settings | None = None,
    progress: bool = True,
) -> Skill:
    """Learn a skill. The same recordings, seed and settings give the same skill.

    With `progress`, bars and a summary go to standard error.
    """
    if not (isinstance(seed, Integral) and 0 <= seed < 2**63):
        raise SettingsError(f"the seed must be a whole number from 0 to 2^63 - 1, got {seed!r}")
    settings = Settings() if settings is None else settings
    if not isinstance(settings, Settings):
        raise SettingsError(
            "settings must come from Settings.load(path) or Settings.from_mapping({...}), "
            f"got {settings!r:.60}"
        )
    segments = select_segments(demonstrations, settings.planning.corridor_radius)
    base_frame, tool_frame = common_frames(demonstrations)
    console = Console(stderr=True, quiet=not progress, markup=False, highlight=False)
    with _repeatable(int(seed)), Progress(console=console, disable=not progress) as bars:

        def track(stage: str, count: int) -> Iterable[int]:
            return bars.track(range(count), description=stage)

        model = _learn(segments, settings, track)
        model = replace(model, base_frame=base_frame, tool_frame=tool_frame, seed=int(seed))
        quality = model.quality | measure(model, demonstrations, segments, track)
    console.print("\n".join(quality_lines(quality)))
    return Skill(replace(model, quality=quality, recordings=deepcopy(tuple(demonstrations))))


@contextmanager
def _repeatable(seed: int) -> Iterator[None]:
    """Seed torch and use one thread, which networks this small need; restore both afterwards."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


def _learn(segments: list[Segment], settings: Settings, track: Track) -> Model:
    training = settings.training
    roadmap, task, notes = find_structure(segments, settings.planning)
    limits = roadmap.limits(settings.planning)

    vae, vae_losses = learn_manifold(roadmap, settings, track)
    roadmap = with_metric(roadmap, _metric_lengths(vae, roadmap), training.imitation_weight)

    routes = RoadmapPlanner(roadmap, limits, training.imitation_weight)
    paths = teacher_paths(routes, training.teacher_paths, 2 * training.ode_steps + 1, track)
    field, regression_losses, ode_losses = learn_field(vae, paths, training, track)
    losses = {"manifold": vae_losses, "field": regression_losses, "ode": ode_losses}
    quality = {"losses": losses} | notes
    return Model(_weights(vae), _weights(field), roadmap, task, settings, "", "", 0, quality)


def _metric_lengths(vae: PoseVae, roadmap: Roadmap) -> np.ndarray:
    """Return each edge's length under the pullback metric, and no less than its pose distance."""
    here, there = roadmap.poses[roadmap.pairs.T]
    ends = torch.tensor(np.stack([here, facing(there, here)], 1), dtype=torch.float32)
    share = torch.linspace(0, 1, EDGE_POINTS)[:, None]
    lengths = [
        curve_length(vae, torch.lerp(codes[:, :1], codes[:, 1:], share))
        for codes in map(vae.encode, ends.split(2000))
    ]
    return np.maximum(torch.cat(lengths).numpy(), pose_distance(here, there))


def _weights(module: torch.nn.Module) -> Weights:
    return {name: tensor.numpy().copy() for name, tensor in module.state_dict().items()}
