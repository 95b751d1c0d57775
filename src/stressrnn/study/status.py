"""What a run folder has done, has left, and has failed at."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from stressrnn._util.words import counted
from stressrnn.study import format_1
from stressrnn.study.folder import PLAN, RunFolder


def needs(
    plan: dict[str, Any], requests: Iterable[dict[str, Any]]
) -> dict[str, list[dict[str, Any]]]:
    """An experiment's requests, by the network that each applies to."""
    by_network: dict[str, list[dict[str, Any]]] = {}
    for request in requests:
        networks = plan["cohorts"][request["cohort"]]["networks"]
        for network in networks[:1] if request["first_only"] else networks:
            by_network.setdefault(network["network"], []).append(request)
    return by_network


def lines(folder: RunFolder) -> list[str]:
    plan = folder.plan()
    with format_1.blaming(plan, folder.path / PLAN):
        return list(_lines(folder, plan))


def _lines(folder: RunFolder, plan: dict[str, Any]) -> Iterator[str]:
    steps = {"training": plan["health"]} | {e["name"]: e["requests"] for e in plan["experiments"]}
    needed = {name: needs(plan, requests) for name, requests in steps.items()}
    done: Counter[str] = Counter()
    damaged, without_file = [], 0
    for network in needed["training"]:
        stored = folder.stored(network)
        damaged += stored.damaged
        without_file += bool(stored.results) and not stored.has_file
        for name, by_network in needed.items():
            requests = by_network.get(network)
            done[name] += bool(requests and all(r["key"] in stored.results for r in requests))

    yield plan["study"]["title"]
    yield f"{'done':>8} {'left':>8}  networks"
    for name, by_network in needed.items():
        yield f"{done[name]:8,} {len(by_network) - done[name]:8,}  {name}"
    if without_file:
        yield f"{counted(without_file, 'network has', 'networks have')} results here, but no file."
    for path in damaged:
        yield f"Damaged: {path}"
    failures = folder.failures()
    for log, headline in failures.items():
        yield f"{headline} (log: {log})"
    if all(done[name] == len(by_network) for name, by_network in needed.items()):
        yield "Finished."
    else:
        yield (
            f"Unfinished, with {counted(len(failures), 'failed job')}. The same run command goes "
            "on."
        )
