"""The terms that a report explains, each where it first appears."""

import re

_TERMS = {  # what to look for: the term, and its meaning
    r"naive": ("Naive", "trained without stress"),
    r"resilient": ("Resilient", "trained under the stress"),
    r"untrained networks|untrained ones": (
        "Untrained",
        "with the random weights from before training",
    ),
    r"\b[EI][ -](cells|units|to)\b": ("E and I", "excitatory and inhibitory model cells, or units"),
    r"magnitude": (
        "Magnitude",
        "the size of a change, where 0.25 is 25% (currents and noise have their own units)",
    ),
    r"\bclear(ly)?\b": (
        "Clear",
        "unlikely to be chance (p < 0.05), with each network counted once",
    ),
    r"accuracy": ("Accuracy", "the share of trials answered correctly"),
    r"\bdelays?\b": ("Delay", "the time for which a stimulus must be remembered"),
    r"\bevidence": ("Evidence", "how strongly a trial's stimuli favour one answer"),
    r"vehicle": ("Vehicle", "the same networks and trials with no treatment"),
    r"\bbias\b": ("Bias", "the evidence at which the two answers are equally likely"),
    r"threshold goes|bias, threshold": (
        "Threshold",
        "the width of the curve of choices against evidence; smaller is keener",
    ),
    r"lapses": ("Lapses", "errors that remain at the strongest evidence"),
    r"contraction": (
        "Contraction bias",
        "the pull of a remembered stimulus towards the average one, from 0 (none) to 1 (forgotten)",
    ),
    r"signature": ("Signature", "a change that the mechanism sought is expected to cause"),
    r"\bq < ": ("q", "a p value corrected for the number of tests"),
    r"subspace": (
        "Subspace",
        "the few patterns of activity that hold most of its unstressed variance",
    ),
    r"energy": ("Energy", "a weighted sum of firing rates and synaptic input, in arbitrary units"),
    r"density": ("Density", "the share of possible synapses that exist"),
    r"reciprocity": ("Reciprocity", "the share of synaptic weight that is returned the other way"),
    r"\bnull\b": ("Null", "the same weights, shuffled or thinned"),
    r"fixed points": ("Fixed point", "a state in which activity would stay, were there no noise"),
    r"eigenvalue|spectrum": (
        "Eigenvalue",
        "how fast a small disturbance grows, if positive, or fades; the spectrum is all of them",
    ),
    r"inhibition-stabilised": ("Inhibition-stabilised", "the E cells alone would run away"),
    r"paradoxical": ("Paradoxical", "exciting the I cells lowers their rate"),
    r"E-to-E loop": (
        "Gain of the E-to-E loop",
        "above 1, excitation amplifies itself without limit",
    ),
    r"hold the memory": (
        "Units that hold the memory",
        "the fewest E units with 90% of the variance between trials as the delay ends (over the "
        "whole trial, if no epoch is so named)",
    ),
}
TASKS = {
    "delayed_comparison": "say which of two stimuli, shown before and after a delay, was larger",
    "match_to_sample": "say whether a stimulus is the one shown before a delay",
    "go_nogo": "respond after a delay only if there was a stimulus",
    "context_decision": "report the sign of one of two features, as a cue directs",
    "angle_recall": "report an angle after a delay",
    "reaction_time": "say which of two noisy inputs is stronger, as soon as they know",
}
"""What the networks of each shipped task must do."""


class Glossary:
    """Give it a page's text from the top down."""

    def __init__(self) -> None:
        self._left = dict(_TERMS)

    def new_in(self, *texts: str) -> list[tuple[str, str]]:
        """In the order of their appearance."""
        text = " ".join(texts)
        found = {
            p: match.start() for p in self._left if (match := re.search(p, text, re.IGNORECASE))
        }
        return [self._left.pop(pattern) for pattern in sorted(found, key=found.__getitem__)]
