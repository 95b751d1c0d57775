"""An export: a run's results without its networks, compact enough to commit.

Its results lie in numbered parts. Exporting again adds a part with what is new, and rewrites none.
"""

import dataclasses
import functools
import json
import lzma
from pathlib import Path

from stressrnn._util.errors import InputError
from stressrnn._util.words import counted
from stressrnn.study import format_1
from stressrnn.study.folder import FORMAT, PLAN, RunFolder, Stored, merged, read_marker
from stressrnn.study.status import needs


class Export(RunFolder):
    marker = {"format": FORMAT, "export": True}
    what = "export"

    def stored(self, name: str) -> Stored:
        return self._records.get(name, Stored())

    def networks(self) -> set[str]:
        return set(self._records)

    def add_part(self, records: dict[str, Stored]) -> None:
        content = json.dumps({name: stored.record() for name, stored in records.items()})
        number = max((_number(part) for part in self._parts()), default=0) + 1
        self.write(f"results/part-{number:03}.json.xz", lzma.compress(content.encode()))

    def _parts(self) -> list[Path]:
        parts = self.path.glob("results/part-*.json.xz")
        return sorted((part for part in parts if _number(part)), key=_number)

    @functools.cached_property
    def _records(self) -> dict[str, Stored]:
        records: dict[str, Stored] = {}
        for part in self._parts():
            try:
                for name, record in json.loads(lzma.decompress(part.read_bytes())).items():
                    records[name] = merged(records.get(name, Stored()), Stored(**record))
            except (lzma.LZMAError, ValueError, TypeError, AttributeError):
                raise InputError(f"{part} is damaged. Restore it, or remove it.") from None
        return records


def _number(part: Path) -> int:
    digits = part.name.removeprefix("part-").removesuffix(".json.xz")
    return int(digits) if digits.isdecimal() else 0


def open_folder(path: Path) -> RunFolder:
    """An existing run folder or export."""
    return Export(path) if read_marker(path).get("export") else RunFolder(path)


def export(source: Path, out: Path) -> str:
    """Returns a sentence on what the export then holds. The run may be going on meanwhile."""
    folder = open_folder(source)
    plan = folder.plan()
    with format_1.blaming(plan, source / PLAN):
        requests = [request for each in plan["experiments"] for request in each["requests"]]
        wanted = needs(plan, plan["health"] + requests)
    target = Export.create(out)
    with target.locked():
        if others := target.networks() - wanted.keys():
            raise InputError(
                f"{out} holds {counted(len(others), 'network')} that this run's study lacks, such "
                f"as {min(others)}. They would drop out of it, so export into another folder."
            )
        new = {}
        for name, its_requests in wanted.items():
            keys = {request["key"] for request in its_requests}
            addition = _addition(folder.stored(name), keys, target.stored(name))
            if addition.results:
                new[name] = addition
        if new:
            target.add_part(new)
        target.copy_plan(folder)
        for path in [*source.glob("code/[!.]*"), *source.glob("analyses/*.json")]:
            target.write(f"{path.parent.name}/{path.name}", path.read_bytes())
    n_networks = sum(name in new or bool(target.stored(name).results) for name in wanted)
    megabytes = sum(path.stat().st_size for path in out.glob("results/*")) / 1e6
    return (
        f"{out} holds the results of {counted(n_networks, 'network')} in {megabytes:.3g} MB. "
        f"{len(new):,} of them had new results."
    )


def _addition(ours: Stored, keys: set[str], exported: Stored) -> Stored:
    known = exported.results if exported.sha256 == ours.sha256 else {}
    results = {
        key: result
        for key, result in ours.results.items()
        if key in keys and json.dumps(result) != json.dumps(known.get(key))  # NaN is not itself
    }
    return dataclasses.replace(ours, results=results, borrowed=True)
