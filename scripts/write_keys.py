"""Print docs/keys.md from the settings' own defaults and docstrings."""

import json
from collections.abc import Container, Iterator

from pydantic_core import to_jsonable_python

from stressrnn._util.settings import Settings
from stressrnn.analysis.gated_plasticity import PlasticityRule
from stressrnn.experiments.experiment import Experiment, GroupExperiment
from stressrnn.model.circuit import Circuit
from stressrnn.plot.look import Look
from stressrnn.study.catalog import KINDS as EXPERIMENTS
from stressrnn.study.schema import ClusterTable, CohortTable, StudyFile
from stressrnn.tasks import EpochTask
from stressrnn.tasks.catalog import KINDS as TASKS
from stressrnn.training.recipe import Recipe

TABLES = {"task", "network", "training", "figures", "cluster", "cohort", "experiment"}


def keys(
    settings: type[Settings], base: type[Settings] | None = None, skip: Container = ()
) -> Iterator[str]:
    """A table of the keys that `settings` adds to `base`, or gives another default."""
    shared = {k: f.default for k, f in base.model_fields.items()} if base else {}
    rows = []
    for key, field in settings.model_fields.items():
        if key in skip or (key in shared and shared[key] == field.default):
            continue
        if field.is_required():
            default = "required"
        elif field.default in (None, {}, ()) or isinstance(field.default, Settings):
            default = ""
        else:
            value = to_jsonable_python(field.default)
            value = value["all"][0] if key == "tau_ms" else value
            long = isinstance(value, list) and len(json.dumps(value)) > 75
            default = f"{len(value)} values" if long else f"`{json.dumps(value)}`"
        meaning = " ".join(field.description.split()).replace("|", "&#124;")
        rows.append(f"| `{key}` | {default} | {meaning} |")
    yield (
        "\n".join(["| Key | Default | Meaning |", "| --- | --- | --- |", *rows])
        if rows
        else "No further keys."
    )


def page() -> Iterator[str]:
    yield "# Every key of a study file"
    yield "`scripts/write_keys.py` writes this page. See also [study files](studies.md)."
    yield "## Top level"
    yield from keys(StudyFile, skip=TABLES)
    for title, settings in (
        ("[network]", Circuit),
        ("[training]", Recipe),
        ("[figures]", Look),
        ("[[cohort]]", CohortTable),
        ("[cluster]", ClusterTable),
    ):
        yield f"## `{title}`"
        yield from keys(settings)
    yield "## `[task]`\n\n`kind` picks the task. Those with a delay have these keys:"
    yield from keys(EpochTask)
    for kind, task in TASKS.items():
        yield f"### `{kind}`"
        yield from keys(task, EpochTask if issubclass(task, EpochTask) else None)
    yield "## `[[experiment]]`\n\n`kind` picks the experiment. All have these keys:"
    yield from keys(Experiment)
    yield 'Those marked "by group" also have these:'
    yield from keys(GroupExperiment, Experiment)
    for kind, experiment in EXPERIMENTS.items():
        grouped = issubclass(experiment, GroupExperiment)
        yield f"### `{kind}`" + " (by group)" * grouped
        yield from keys(experiment, GroupExperiment if grouped else Experiment)
    yield "The table `rule` has:"
    yield from keys(PlasticityRule)


if __name__ == "__main__":
    print("\n\n".join(page()))
