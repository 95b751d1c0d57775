"""`open_run`: a run's tables, networks and figures as Python objects."""

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from stressrnn._util import display, user_code
from stressrnn._util.code_digest import Walk
from stressrnn._util.errors import InputError, choose, unknown
from stressrnn._util.settings import as_list
from stressrnn.experiments import health
from stressrnn.experiments.data import Data, as_stored, rows
from stressrnn.experiments.experiment import Experiment
from stressrnn.model import network
from stressrnn.model.network import Network
from stressrnn.report import build, learning, page, tables
from stressrnn.report.health import cautions
from stressrnn.report.record import Record, Section
from stressrnn.study import export, format_1, gathering
from stressrnn.study.folder import PLAN, RunFolder

_COHORT_LABELS = ["group", "trained_under", "train_delta", "n_units"]
_NO_WEIGHTS = (
    "{} has results of networks whose files it lacks, as an export does. To get them, run the "
    "study into a new folder, without reusing an export."
)


class Results:
    """What a run folder holds, as `run_study` and `open_run` give it.

    Attributes:
        path: The folder.
        metrics: A row for each network, condition and metric, as in metrics.csv.
        tests: A row for each statistical test, as in tests.csv.
        findings: The report's sentences, by the name of their experiment.
        cautions: What makes an n smaller than planned, or a result less than it seems.
        table_names: What `table` can give.

    Example:
        >>> list(results.findings)
        ['stress_response', 'topology']
    """

    def __init__(self, folder: RunFolder, own: Mapping[str, Experiment], home: Path | None) -> None:
        self.path, self._folder, self._home = folder.path.absolute(), folder, home
        self._plan = folder.plan()
        with self._at_work():
            self._record: Record = gathering.read(self._here(), self._plan, own)

    @property
    def metrics(self) -> pd.DataFrame:
        return _with_plain_text(self._record.metrics)

    @property
    def tests(self) -> pd.DataFrame:
        with self._at_work():
            return tables.tests(self._record).reset_index(drop=True)

    @property
    def findings(self) -> dict[str, list[str]]:
        with self._at_work():
            return {section.name: list(section.told.findings) for section in self._record.sections}

    @property
    def cautions(self) -> list[str]:
        return cautions(self._record)

    @property
    def table_names(self) -> list[str]:
        return list(self._tables)

    def table(self, name: str) -> pd.DataFrame:
        """Get one of the run's tables.

        Args:
            name: That of its CSV file, such as `summary`, `screen` or `mechanisms_changes`.

        Returns:
            The table.

        Example:
            >>> results.table("networks")["group"].tolist()
            ['naive', 'naive', 'resilient', 'resilient']
        """
        return _with_plain_text(self._tables[choose(name, self._tables, "table")])

    def data(self, experiment: str) -> Data:
        """Get one experiment's results, to select one value for each network from.

        Args:
            experiment: Its name, which by default is its kind.

        Returns:
            Its `Data`.

        Example:
            >>> len(results.data("topology").values("density", group="naive"))
            2
        """
        return self._section(experiment).data

    def networks(self, **labels: Any) -> list[Network]:
        """Open the networks of one cohort.

        Args:
            **labels: Any of `group`, `trained_under`, `train_delta`, `n_units`, `cohort` and
                `experiment`. They must single out a cohort, or one for each value that you list.
                With none, you get every network.

        Returns:
            The networks that have been trained so far, in order.

        Example:
            >>> len(results.networks(group="naive"))
            2
        """
        if isinstance(self._folder, export.Export):
            raise InputError(_NO_WEIGHTS.format(self.path))
        chosen = _select(gathering.memberships(self._plan), labels)
        paths = [self._here().network_path(name) for name in chosen["network"].unique()]
        present = [path for path in paths if path.exists()]
        measured = rows(self._record.networks, network=[path.stem for path in paths])
        if len(present) < (measured["status"] != "not measured").sum():
            raise InputError(_NO_WEIGHTS.format(self.path))
        return [network.load(path) for path in present]

    def figure(self, experiment: str) -> Figure:
        """Draw an experiment's figure afresh, to show, restyle or save.

        Args:
            experiment: Its name, or that of any other file in figures/: `training` for the learning
                curves, `paper_numbers`, or a name with `.key` for the one that opens a report.

        Returns:
            A Matplotlib figure. For an experiment of yours that draws its own, and whose class was
            not given to `open_run`, it holds the picture that the run saved.

        Example:
            >>> figure = results.figure("topology")
            >>> _ = figure.axes[0].set_title("Wiring")
            >>> figure.savefig("wiring.pdf")
        """
        name = str(experiment).strip().lower()
        with self._at_work():
            if name == health.NAME:
                figure = learning.figure(self._record)
            elif name == page.PAPER and name in self._tables:
                figure = build.agreement_figure(self._record, self._tables[name])
            elif name.endswith(build.KEY):
                key = self._section(name.removesuffix(build.KEY)).key_figure()
                figure = key[0] if key else None
            else:
                figure = self._section(experiment).figure()
        if figure is None:
            raise InputError(f"{experiment} has no figure, or no results to draw yet.")
        return figure

    def write_report(self) -> str:
        """Write the run's tables, figures and report.html again. Nothing is simulated.

        Returns:
            A short summary, which ends with the report's path.

        Example:
            >>> results.write_report().endswith("report.html")
            True
        """
        with self._here().locked():
            return self.write_report_while_locked()

    def export(self, out: str | Path) -> str:
        """Copy the results without the networks, compact enough to commit.

        Args:
            out: A new folder, or an earlier export to add to.

        Returns:
            A sentence on what it then holds.

        Example:
            >>> results.export("shared").split(" in ")[0]
            'shared holds the results of 4 networks'
        """
        return export.export(self.path, Path(out).expanduser())

    def write_report_while_locked(self) -> str:
        folder = self._here()
        if folder.plan() != self._plan:
            raise InputError(f"{self.path} has another study by now. Open it again.")
        with self._at_work():
            outputs = build.files(self._record, self._tables)
            summary = build.summary(self._record, self._tables)
            gathering.save_own_presentations(folder, self._record)
        folder.replace_report(outputs, n_values=len(self._tables["metrics"]))
        if folder.earlier:
            summary.append(
                f"The last report had results that this lacks. It is in {folder.earlier}."
            )
        return "\n".join([*summary, f"Report: {self._folder.path / 'report.html'}"])

    def __repr__(self) -> str:
        names = ", ".join(section.name for section in self._record.sections)
        return f"Results({self._folder.path}: {len(self._record.networks):,} networks; {names})"

    def _repr_html_(self) -> str:
        title = f"{self._record.study['title']}: {len(self._record.networks):,} networks"
        parts = [display.facts(title, {"Report": self.path / "report.html"})]
        if self.cautions:
            parts.append(display.bullets("Cautions", self.cautions))
        parts += [display.bullets(name, findings) for name, findings in self.findings.items()]
        return "".join(parts)

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    @functools.cached_property
    def _tables(self) -> dict[str, pd.DataFrame]:
        with self._at_work():
            return tables.gather(self._record)

    def _section(self, name: str) -> Section:
        sections = {section.name: section for section in self._record.sections}
        return sections[choose(name, sections, "experiment")]

    def _here(self) -> RunFolder:
        """By its absolute path, which holds whatever the current folder is."""
        return type(self._folder)(self.path)

    @contextlib.contextmanager
    def _at_work(self) -> Iterator[None]:
        at_home = user_code.inside(self._home) if self._home else contextlib.nullcontext()
        with at_home, format_1.blaming(self._plan, self.path / PLAN):
            yield


def open_run(path: str | Path, experiments: Any = ()) -> Results:
    """Open a run folder or an export, finished or not. No code in it is run.

    Args:
        path: The folder.
        experiments: Classes of your own that the study used. Their tests and figures are then
            made afresh, and otherwise are those that the run saved.

    Returns:
        Its `Results`.

    Example:
        >>> sr.open_run(results.path).metrics["network"].nunique()
        4
    """
    folder = export.open_folder(Path(path).expanduser())
    used = {each["name"]: each["users"] for each in folder.plan()["experiments"] if "users" in each}
    own = {}
    for given in as_list(experiments):
        kind = given if isinstance(given, type) else type(given)
        if not issubclass(kind, Experiment):
            raise InputError(f"experiments takes your classes themselves, not {given!r:.60}.")
        choose(kind.__name__, [users["class"] for users in used.values()], "experiment of yours")
        for name, users in used.items():
            if users["class"] == kind.__name__:
                if users.get("code") != Walk(kind).digest:
                    raise InputError(
                        f"this {kind.__name__} is not the one that measured {path}: its code, a "
                        "value that it uses, or Python's version differs. Run the study again with "
                        "it, or open the run without it."
                    )
                own[name] = kind(**users["settings"])
    return Results(folder, own, home=None)


def _select(memberships: pd.DataFrame, labels: dict[str, Any]) -> pd.DataFrame:
    valid = [*_COHORT_LABELS, "cohort", "experiment"]
    stored = {}
    for label, wanted in labels.items():
        if label not in valid:
            raise unknown(label, valid, "label")
        stored[label] = as_stored(label, wanted, memberships[label].dropna().unique().tolist())
    chosen = rows(memberships, **stored)
    if chosen.empty:
        raise InputError(f"no cohort has all of {labels}.")
    if labels and chosen.groupby(list(labels))["cohort"].nunique().max() > 1:
        cohorts = chosen.drop_duplicates("cohort")
        differing = [label for label in _COHORT_LABELS if cohorts[label].nunique() > 1]
        raise InputError(
            f"{len(cohorts)} cohorts have {labels}: {', '.join(cohorts['cohort'])}. Choose among "
            f"them by {', '.join([*differing, 'experiment'])} or cohort."
        )
    return chosen


def _with_plain_text(table: pd.DataFrame) -> pd.DataFrame:
    categories = table.select_dtypes("category").columns
    return table.astype(dict.fromkeys(categories, str)).reset_index(drop=True)
