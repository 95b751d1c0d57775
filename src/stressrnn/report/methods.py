"""The report's methods, written from the resolved study."""

from typing import Any

from stressrnn._util.words import counted
from stressrnn.experiments import prose
from stressrnn.experiments.design import NONE
from stressrnn.model.circuit import Circuit
from stressrnn.report.record import Record
from stressrnn.stress.names import label_if_any


def paragraphs(record: Record) -> list[tuple[str, str]]:
    study, parts = record.study, []
    imported = record.networks["trained_under"] == "unknown"
    if imported.any():
        used = f"{counted(imported.sum(), 'network')} came from files, with no further training."
        parts.append(("Imported networks", used))
    if not imported.all():
        parts += [
            ("Networks", _networks(study)),
            ("Training", _training(study, set(record.networks["group"]))),
        ]
    task = dict(study["task"])
    parts += [
        ("Task", f"The task was {task.pop('kind')}, with {_settings(task)}."),
        ("Stress", _operators(record) + _STRESS),
        ("Measures", _MEASURES),
    ]
    for table in study["cohort"]:
        if "paired_with" in table:
            paired = f"Its networks were paired with those of {table['paired_with']} by file name."
            parts.append((f"Cohort {table['name']}", f"{paired} Tests between them are paired."))
        if "name" in table and "folder" not in table:
            own = {key: value for key, value in table.items() if key != "name"}
            made = _settings(own) if own else "the settings above, without stress"
            parts.append((f"Cohort {table['name']}", f"It was made with {made}."))
    for section in record.sections:
        differs = _if_any(" It differs from the above in {}.", _pairs(section.differs))
        parts.append((f"Experiment {section.name}", section.told.method + differs))
    return [*parts, ("Statistics", _STATISTICS.format(seed=study["seed"]))]


def _pairs(values: dict[str, Any]) -> list[str]:
    return [f"{key} = {value}" for key, value in values.items()]


def _settings(values: dict[str, Any]) -> str:
    return prose.listing(_pairs(values))


def _if_any(sentence: str, items: list[str]) -> str:
    return sentence.format(prose.listing(items)) if items else ""


def _operators(record: Record) -> str:
    used = [*record.networks["trained_under"]]
    for section in record.sections:
        if "stress" in section.data.metrics:
            used += [*section.data.metrics["stress"].dropna().unique()]
    meanings = {name: label_if_any(name) for name in used if name not in (NONE, "unknown")}
    told = [f"{name} for {meaning}" for name, meaning in meanings.items() if meaning]
    return f"Operators are named {'; '.join(told)}. " if told else ""


def _tau(population: str, ends: list[float]) -> str:
    span = f"{prose.listing(dict.fromkeys(ends), 'to')} ms"
    return span if population == "all" else f"{span} ({population})"


def _networks(study: dict[str, Any]) -> str:
    net = study["network"]
    taus = prose.listing(_tau(name, ends) for name, ends in net["tau_ms"].items())
    usual = Circuit().model_dump(mode="json")
    rest = {key: value for key, value in net.items() if key not in _TOLD and value != usual[key]}
    plain = [phrase for key, phrase in _UNLESS_CHANGED.items() if key not in rest]
    return (
        f"Rate networks had {net['n_units']} {net['activation']} units, {net['e_fraction']:.0%} of "
        f"them excitatory, with time constants of {taus}, steps of {study['task']['dt_ms']:g} ms "
        f"and state noise of {net['noise']:g}. They {prose.listing(plain)}. Initial weights were "
        f"gamma-distributed and balanced, at a spectral radius of {net['spectral_radius']:g}."
        + _if_any(" They also had {}.", _pairs(rest))
    )


def _training(study: dict[str, Any], groups: set[str]) -> str:
    recipe = study["training"]
    kept = {"rectify": "rectifying each parameter", "clip": "clipping after each step"}
    stages = [
        f"{stage['steps']:,} steps with {_settings(stage['task'])}"
        for stage in recipe["curriculum"]
    ]
    dropout = [f"{share:.0%} of {name}" for name, share in recipe.get("dropout", {}).items()]
    return (
        f"Adam made {recipe['steps']:,} steps on batches of {recipe['batch_size']} trials, at a "
        f"rate of {recipe['learning_rate']:g} that fell linearly to 0 over the last "
        f"{recipe['decay_fraction']:.0%}, with gradients clipped at a norm of "
        f"{recipe['clip_norm']:g}. The loss was the masked squared error plus "
        f"{recipe['rate_penalty']:g} times the mean squared rate. Signs were kept by "
        f"{kept[recipe['dale']]}."
        + _if_any(" Training began with {}.", stages)
        + _if_any(" It left {} unchanged.", recipe.get("frozen", []))
        + _if_any(" Each trial silenced a random share of the units, up to {}.", dropout)
        + " Naive networks trained without stress." * ("naive" in groups)
        + " Where a cohort trained under stress, each trial drew a magnitude uniformly from 0 to "
        "its train_delta. No network was dropped."
    )


_TOLD = ("n_units", "activation", "e_fraction", "tau_ms", "noise", "spectral_radius")
_UNLESS_CHANGED = {
    "": "obeyed Dale's law",
    "self_connections": "had no self-connections",
    "output_from": "were read out from excitatory units",
}
_STRESS = (
    "The operators w_ and r_ multiplied each synapse or gain in their target by its own log-normal "
    "factor, with mean 1 + delta (1 - delta for operators that scale down) and a coefficient of "
    "variation equal to the dispersion. Chance was drawn afresh for every trial, but once for each "
    "network in pruning, lesions and operators marked as lasting."
)
_MEASURES = (
    "Accuracy is the mean over trials that have a right answer. A task's own scores are means "
    "too, unless it declares them medians. Other measures of performance, "
    "rates and drives were averaged over time. Over trials they are then medians on the delayed "
    "comparison, and interquartile means on other tasks. Drives are magnitudes, "
    "summed over the target population. A trial that diverged counts as wrong, and as infinite "
    "in the other measures."
)
_STATISTICS = (
    "One network is one observation, and cohorts have independent seeds, all derived from the "
    "study's seed of {seed}. Tests are two-sided, and intervals are 95%. The q values are "
    "Benjamini-Hochberg corrections within each family of an experiment's tests."
)
