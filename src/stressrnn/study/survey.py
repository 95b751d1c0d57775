"""What is at hand for a plan: in its own folder, and in the folders that it may reuse."""

import contextlib
import dataclasses
import functools
from collections import Counter
from collections.abc import Callable, Sequence

from stressrnn._util import file_watch, files, limits, user_code
from stressrnn._util.errors import InputError
from stressrnn._util.words import counted
from stressrnn.study.folder import RunFolder, Stored, merged
from stressrnn.study.plan import Plan, PlannedCohort

_NEW_DEFAULTS = (
    "This folder was run by version 0.1, whose defaults were steps = 12000, batch_size = 16 and "
    "input_noise_scale = 1. To go on with its networks, state those in the study."
)


@dataclasses.dataclass(frozen=True)
class AtHand:
    keys: set[str]
    """Of the results that a network has."""
    to_train: bool


class Survey:
    """With `copy`, it brings what it finds into the folder, and sets aside what is stale."""

    def __init__(
        self, plan: Plan, folder: RunFolder, others: Sequence[RunFolder], copy: bool
    ) -> None:
        self._plan, self._folder, self._others, self._copy = plan, folder, others, copy
        self._sha256_now = functools.cache(
            lambda name: file_watch.state_of(plan.study.setup.folder, name)
        )
        self._damaged: list[str] = []
        self._stale: Counter[tuple[str, str]] = Counter()  # by where, and why
        self._taken = self._without_weights = 0

    def at_hand(self, tell: Callable[[str], None]) -> dict[str, AtHand]:
        at_hand = {
            planned.cohort.name(k): self._look_for(planned, k)
            for planned in self._plan.cohorts.values()
            for k in range(planned.size)
        }
        for path in self._damaged:
            tell(f"{path} is damaged, and will be computed again.")
        for (where, why), count in self._stale.items():
            these = counted(count, f"network{where} is", f"networks{where} are")
            tell(f"{these} out of date: {why}.")
        if self._others:
            tell(
                f"{counted(self._taken, 'network comes', 'networks come')} from other run folders."
            )
        if self._without_weights:
            tell(
                f"{counted(self._without_weights, 'network')} must train again, for a measurement "
                "that needs weights which are not here, as in an export. If one comes out "
                "differently, as on another kind of computer, all its results are measured anew."
            )
        if any(each.to_train for each in at_hand.values()) and self._leaves_old_defaults():
            tell(_NEW_DEFAULTS)
        return at_hand

    def _leaves_old_defaults(self) -> bool:
        with contextlib.suppress(InputError, LookupError):
            before, now = self._folder.plan(), self._plan.study.resolved()
            tables = ("task", "training")
            return before["unchecked"] and any(before["study"][t] != now[t] for t in tables)
        return False

    def _look_for(self, planned: PlannedCohort, index: int) -> AtHand:
        name, wanted = planned.cohort.name(index), planned.wanted(index)
        ours = self._own(planned, name)
        if planned.cohort.files and not ours.has_file:
            ours = self._from_users_folder(planned, index, ours)
        for other in self._others:
            if not ours.has_file or wanted - ours.results.keys():
                ours = self._from_other(planned, name, ours, other, wanted)
        complete_without_file = ours.borrowed and wanted <= ours.results.keys()
        to_train = not (ours.has_file or complete_without_file)
        self._without_weights += to_train and ours.borrowed
        return AtHand(set(ours.results), to_train)

    def _own(self, planned: PlannedCohort, name: str) -> Stored:
        ours = self._folder.stored(name)
        self._damaged += map(str, ours.damaged)
        if reason := self._why_stale(planned, ours):
            self._stale["", reason] += 1
            if self._copy:
                self._folder.set_aside(name)
            return Stored()
        current = self._current(planned, ours)
        if current != ours and self._copy:
            if len(current.results) < len(ours.results):
                self._folder.set_aside(name, keep_network=True)
            self._folder.rewrite(name, current)
        return current

    def _from_users_folder(self, planned: PlannedCohort, index: int, ours: Stored) -> Stored:
        file = planned.cohort.files[index]
        content = files.read_small(file.path, limits.NETWORK_FILE_BYTES)
        if files.sha256(content) != file.sha256:
            raise InputError(f"{file.path} changed while it was being read.")
        new = Stored(file.sha256, has_file=True)
        if self._copy:
            self._folder.add(planned.cohort.name(index), new, content)
        return merged(ours, new)

    def _from_other(
        self, planned: PlannedCohort, name: str, ours: Stored, other: RunFolder, wanted: set[str]
    ) -> Stored:
        theirs = other.stored(name)
        if theirs.sha256 is None:
            return ours
        if reason := self._why_stale(planned, theirs):
            self._stale[f" in {other.path}", reason] += 1
            return ours
        theirs = self._current(planned, theirs)
        new_file = theirs.has_file and not ours.has_file
        if ours.sha256 == theirs.sha256:
            useful = new_file or bool(theirs.results.keys() - ours.results.keys())
        else:
            useful = ours.sha256 is None or (new_file and bool(wanted - ours.results.keys()))
        if not useful:
            return ours
        self._taken += ours.sha256 is None
        has_file = ours.has_file or theirs.has_file
        both = dataclasses.replace(merged(theirs, ours) if ours.sha256 == theirs.sha256 else theirs)
        both.has_file, both.borrowed = has_file, not has_file
        if self._copy:
            content = other.network_path(name).read_bytes() if new_file else None
            self._folder.add(name, both, content)
        return both

    def _why_stale(self, planned: PlannedCohort, stored: Stored) -> str | None:
        """Why a network of the right name is not the one that the study would train today."""
        if planned.cohort.files or stored.sha256 is None:
            return None
        asked, origin = self._plan.study.settings.engine, stored.origin
        if asked not in ("auto", origin.get("engine")):
            return f"the study asks for the engine {asked}"
        if changed := self._changed(origin.get("read", {})):
            return f"{changed} has changed"
        if origin.get("trials", planned.fingerprint) != planned.fingerprint:
            return "the task now gives other trials"
        return None

    def _current(self, planned: PlannedCohort, stored: Stored) -> Stored:
        """Without the results for which a user's code read a file that has since changed."""
        results = {
            key: result
            for key, result in stored.results.items()
            if not self._changed(result.get("read", {}))
        }
        origin, source = stored.origin, planned.cohort.task.source
        if source and planned.fingerprint and stored.sha256 and "trials" not in origin:
            # Format 1 kept no fingerprint, so from now on its task counts as it is today.
            read = user_code.files_read([source])
            origin = origin | {"trials": planned.fingerprint, "read": read}
        return dataclasses.replace(stored, results=results, origin=origin)

    def _changed(self, read: dict[str, str]) -> str | None:
        """The first of these files that is no longer as a user's code read it."""
        return next((name for name, was in read.items() if self._sha256_now(name) != was), None)
