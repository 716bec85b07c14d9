"""Choose among the episodes of a data set, and keep those of different tasks apart."""

import re
from collections import defaultdict

from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.importers.samples import Samples, log
from riem_lfd_ros.text import listed


class EpisodeChoice:
    """What `--episodes` names, over all the files of one call."""

    def __init__(self, wanted: tuple[str, ...]) -> None:
        self._wanted, self._unmatched = wanted, list(wanted)
        self._labels: list[str] = []
        self._tasks: dict[str, list[str]] = defaultdict(list)

    def takes(self, samples: Samples) -> bool:
        """Say whether to read a recording. One that is no episode is always read."""
        if not (label := samples.episode or samples.only_episode):
            return True
        self._labels.append(label)
        matching = [entry for entry in self._wanted if _matches(entry, label)]
        self._unmatched = [entry for entry in self._unmatched if entry not in matching]
        if self._wanted and not matching:
            return False
        if samples.task:
            self._tasks[samples.task].append(label)
        return True

    def check(self) -> None:
        """Refuse a choice that names no episode, and several tasks where nothing was chosen."""
        if self._unmatched:
            raise DemonstrationError(
                f"--episodes {listed(self._unmatched)} names no episode; "
                f"there are {listed(self._labels) or 'none'}"
            )
        if len(self._tasks) > 1:
            tasks = listed(
                (f"task {task} ({listed(own, 15)})" for task, own in self._tasks.items()), 10
            )
            problem = f"the episodes show {len(self._tasks)} tasks, and a skill learns one: {tasks}"
            if not self._wanted:
                raise DemonstrationError(f"{problem}; choose with --episodes, as in 0-4,7")
            log.warning("%s", problem)


def _matches(entry: str, label: str) -> bool:
    """Say whether an episode has that name, or ends in a number of that range, such as `0-4`."""
    ends, number = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", entry), re.search(r"\d{1,18}$", label)
    if ends and number:
        return int(ends[1]) <= int(number[0]) <= int(ends[2] or ends[1])
    return entry == label
