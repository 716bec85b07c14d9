"""From demonstrations to a skill."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from numbers import Integral

import numpy as np
import torch
from rich.console import Console
from rich.progress import Progress

from riem_lfd_ros.demonstrations.cleaning import Segment
from riem_lfd_ros.demonstrations.demonstration import Demonstration, common_frames
from riem_lfd_ros.errors import SettingsError
from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.learning.field import learn_field, path_points
from riem_lfd_ros.learning.manifold import learn_manifold, still_fits
from riem_lfd_ros.learning.metric import edge_lengths
from riem_lfd_ros.learning.optimiser import Track
from riem_lfd_ros.learning.quality import measure
from riem_lfd_ros.learning.skill import Skill
from riem_lfd_ros.learning.teacher import teacher_paths
from riem_lfd_ros.learning.vae import PoseVae
from riem_lfd_ros.planning.routes import RoadmapPlanner
from riem_lfd_ros.settings import Settings, TrainingSettings
from riem_lfd_ros.skill.model import Model, Roadmap, Weights, check_pace
from riem_lfd_ros.skill.summary import quality_lines
from riem_lfd_ros.task.forces import learn_forces
from riem_lfd_ros.task.reference import ReferenceScene, into_reference_scene
from riem_lfd_ros.task.selection import check_demonstrations, named_copies, select_segments
from riem_lfd_ros.task.structure import find_structure, with_metric, with_transit_room

RESUMED_SHARE = 1 / 3  # of the iterations, when training starts from old weights


def train(
    demonstrations: Sequence[Demonstration],
    seed: int = 0,
    settings: Settings | None = None,
    progress: bool = True,
    *,
    initial: Skill | None = None,
) -> Skill:
    """Learn a skill. The same arguments give the same skill.

    Args:
        demonstrations: 1 to 500 recordings. The skill keeps a copy of each, by its file's name;
            a second `demo.csv` becomes `demo_2.csv`.
        seed: A whole number from 0 to 2^63 - 1.
        settings: The defaults if None.
        progress: Whether bars and a summary go to standard error.
        initial: A skill whose weights to start from, which is quicker. They are passed over where
            the motion or the networks' size has changed.

    Raises:
        DemonstrationError: A recording cannot be learnt from.
        SettingsError: The seed or the settings are not valid.
    """
    model = learn(demonstrations, seed, settings, progress, initial.model if initial else None)
    if progress:
        print("\n".join(quality_lines(model.quality)), file=sys.stderr)
    return Skill(model)


def learn(
    demonstrations: Sequence[Demonstration],
    seed: int,
    settings: Settings | None,
    progress: bool,
    initial: Model | None = None,
) -> Model:
    """Return what `train` learns, and print no summary."""
    if not (isinstance(seed, Integral) and 0 <= seed < 2**63):
        raise SettingsError(f"the seed must be a whole number from 0 to 2^63 - 1, got {seed!r}")
    settings = Settings() if settings is None else settings
    if not isinstance(settings, Settings):
        raise SettingsError(
            "settings must come from Settings.load(path) or Settings.from_mapping({...}), "
            f"got {settings!r:.60}"
        )
    check_demonstrations(demonstrations)
    demonstrations = named_copies(demonstrations)
    base_frame, tool_frame = common_frames(demonstrations)
    scene = into_reference_scene(demonstrations, settings)
    segments = select_segments(scene.demonstrations, settings.planning.corridor_radius)
    console = Console(stderr=True, quiet=not progress, markup=False, highlight=False)
    with _repeatable(int(seed)), Progress(console=console, disable=not progress) as bars:

        def track(stage: str, count: int) -> Iterable[int]:
            return bars.track(range(count), description=stage)

        model = with_transit_room(_networks_and_roadmap(segments, scene, settings, track, initial))
        model = replace(
            model,
            base_frame=base_frame,
            tool_frame=tool_frame,
            seed=int(seed),
            recordings=tuple(demonstrations),
            objects=scene.objects,
            forces=learn_forces(model, segments, demonstrations),
        )
        return replace(model, quality=model.quality | measure(model, segments, scene, track))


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


def _networks_and_roadmap(
    segments: list[Segment],
    scene: ReferenceScene,
    settings: Settings,
    track: Track,
    initial: Model | None,
) -> Model:
    roadmap, task, notes = find_structure(segments, settings.planning, scene)
    check_pace(roadmap, settings.planning)
    limits = roadmap.limits(settings.planning)

    training, old_vae, old_field = settings.training, None, None
    if initial and _can_resume(initial, roadmap, settings):
        training, old_vae, old_field = _shortened(training), initial.vae, initial.field

    vae, vae_losses = learn_manifold(roadmap, replace(settings, training=training), track, old_vae)
    roadmap = with_metric(roadmap, _metric_lengths(vae, roadmap), training.imitation_weight)

    routes = RoadmapPlanner(roadmap, limits, training.imitation_weight)
    paths = teacher_paths(routes, training.teacher_paths, path_points(training), track)
    field, regression_losses, ode_losses = learn_field(vae, paths, training, track, old_field)
    losses = {"manifold": vae_losses, "field": regression_losses, "ode": ode_losses}
    quality = {"losses": losses} | notes
    return Model(_weights(vae), _weights(field), roadmap, task, settings, "", "", 0, quality)


def _can_resume(initial: Model, roadmap: Roadmap, settings: Settings) -> bool:
    old, new = initial.settings.training, settings.training
    same_size = (old.width, old.latent_dimensions) == (new.width, new.latent_dimensions)
    return same_size and still_fits(initial.vae, roadmap, settings.planning.corridor_radius)


def _shortened(training: TrainingSettings) -> TrainingSettings:
    changes = {}
    for entry in fields(training):
        if entry.name.endswith("_iterations") or entry.name == "teacher_paths":
            shorter = round(RESUMED_SHARE * getattr(training, entry.name))
            changes[entry.name] = max(shorter, entry.metadata["range"][0])
    return training.changed(changes)


def _metric_lengths(vae: PoseVae, roadmap: Roadmap) -> np.ndarray:
    """Return each edge's length under the pullback metric, and no less than its pose distance."""
    here, there = roadmap.poses[roadmap.pairs.T]
    lengths = edge_lengths(vae, torch.tensor(roadmap.poses).float(), torch.tensor(roadmap.pairs))
    return np.maximum(lengths.numpy(), pose_distance(here, there))


def _weights(module: torch.nn.Module) -> Weights:
    return {name: tensor.numpy().copy() for name, tensor in module.state_dict().items()}
