"""The command line: a thin caller of the library, which loads only when a command needs it."""

import contextlib
import errno
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

import stressrnn
from stressrnn import __version__, presets
from stressrnn._util.errors import InputError, RunError
from stressrnn._util.words import counted

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder, or an export.")]


class _Stopped(BaseException):
    pass


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    def stop(number: int, _: object) -> None:
        raise _Stopped(number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    try:
        yield
        return
    except _Stopped as stopped:
        message = "Stopped. Finished work is saved, and the same command goes on from there."
        code = 128 + stopped.args[0]
    except (InputError, RunError) as error:
        message, code = f"Error: {error}", 2 if isinstance(error, InputError) else 1
    except BrokenPipeError:
        raise
    except Exception as error:
        message, code = _explain(error)
    print(message, file=sys.stderr)
    raise typer.Exit(code)


def _explain(error: Exception) -> tuple[str, int]:
    """A message and an exit code, for a fault of a user's code or of a file. Others are raised."""
    from stressrnn._util.user_code import place_of

    if where := place_of(error):
        hint = " Paths start at the study file." if isinstance(error, FileNotFoundError) else ""
        return f"Error: {where}: {type(error).__name__}: {error}{hint}", 2
    if not isinstance(error, OSError):
        raise error
    message = f"Error: {error.filename or 'a file'}: {error.strerror or error}."
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        message += " Finished work is saved: make room on the disk, and run the same command."
    return message, 1


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"stressrnn {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """A laboratory for perturbing excitatory-inhibitory recurrent networks."""


@app.command()
def run(
    study: Annotated[str, typer.Argument(help=f"A TOML file, or {', '.join(presets.names())}.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run folder. Default: runs/STUDY.")
    ] = None,
    networks: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Networks in every trained cohort.")
    ] = None,
    engine: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="auto, native, jax, or gpu to train on cards."),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(min=1, max=1024, metavar="N", help="Local workers. Default: one a core."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
    ] = None,
    reuse: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR", help="Take what matches from another run folder, or an export."
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the networks, with the time and disk needed.")
    ] = False,
) -> None:
    """Train, measure and report. Run it again to go on where it stopped."""
    with _plain_errors():
        if dry_run:
            print(
                stressrnn.plan_study(
                    study, out, networks=networks, engine=engine, workers=workers, reuse=reuse or ()
                )
            )
        else:
            stressrnn.run_study(
                study,
                out,
                networks=networks,
                engine=engine,
                workers=workers,
                scheduler=scheduler,
                reuse=reuse or (),
                progress=True,
            )


@app.command()
def screen(
    data: Annotated[
        Path, typer.Argument(help="A CSV, TSV or Excel table. `stressrnn init mice` writes one.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The report's folder. Default: runs/DATA.")
    ] = None,
    control: Annotated[str | None, typer.Option(metavar="NAME", help="The control group.")] = None,
    treated: Annotated[
        str | None, typer.Option(metavar="NAME", help="The group to compare, among several.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="OURS=THEIRS", help="What a heading means, as in animal=subjid."),
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=LABEL", help="Use only such rows, as in region=PFC."),
    ] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="A workbook's sheet.")] = None,
    chance: Annotated[float, typer.Option(help="The accuracy of guessing in your task.")] = 0.5,
    reference: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A reference of your own networks.")
    ] = None,
) -> None:
    """Say which changes to a circuit could explain a table of recordings."""
    with _plain_errors():
        from stressrnn.screening.page import check_usable

        check_usable(folder := (out or Path("runs", data.stem)).expanduser())
        answer = stressrnn.screen(
            data,
            control=control,
            treated=treated,
            columns={ours: _only(ours, theirs) for ours, theirs in _pairs(column).items()},
            where=_pairs(where),
            sheet=sheet,
            chance=chance,
            reference=reference,
        )
        print("\n".join(answer.how_read), end="\n\n")
        for table in filter(len, (answer.means, answer.changes)):
            print(table.to_string(index=False, float_format="{:.3g}".format), end="\n\n")
        print(answer, end="\n\n")
        print(f"Report: {answer.save(folder)}")


def _pairs(typed: list[str] | None) -> dict[str, list[str]]:
    pairs: dict[str, list[str]] = {}
    for pair in typed or ():
        left, equals, right = pair.partition("=")
        if not equals:
            raise InputError(f"{pair!r} needs an equals sign, as in OURS=THEIRS.")
        pairs.setdefault(left, []).append(right)
    return pairs


def _only(ours: str, theirs: list[str]) -> str:
    if len(theirs) > 1:
        raise InputError(f"{ours} is given several names: {', '.join(theirs)}.")
    return theirs[0]


@app.command()
def init(
    preset: Annotated[str, typer.Argument(help=f"One of {', '.join(presets.names())}; or mice.")],
    file: Annotated[Path | None, typer.Argument(help="Default: PRESET.toml.")] = None,
) -> None:
    """Write a commented study file to edit or, for `mice`, a made-up table to screen."""
    with _plain_errors():
        source = presets.MADE_UP_TABLE if preset.lower() == "mice" else presets.path(preset)
        target, content = file or Path(source.name), source.read_bytes()
        if target.exists() and target.read_bytes() != content:
            raise InputError(
                f"{target} exists, with other contents. Name a new file: "
                f"stressrnn init {preset} FILE"
            )
        target.write_bytes(content)
        print(f"Wrote {target}.")


@app.command()
def status(folder: Folder) -> None:
    """Show what is done, left and failed."""
    with _plain_errors():
        from stressrnn.study.export import open_folder
        from stressrnn.study.status import lines

        print("\n".join(lines(open_folder(folder))))


@app.command()
def report(folder: Folder) -> None:
    """Rebuild the tables, figures and report from stored results, without simulating."""
    with _plain_errors():
        print(stressrnn.open_run(folder).write_report())


@app.command()
def export(
    folder: Folder,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new folder, or an earlier export.")],
) -> None:
    """Copy a run's results without its networks, for `report` and `--reuse`."""
    with _plain_errors():
        from stressrnn.study.export import export

        print(export(folder, out))


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(help="Another tool's file, or a folder of them.")],
    out: Annotated[Path, typer.Option(help="The .npz file to write or, for a folder, a folder.")],
    dt_ms: Annotated[float | None, typer.Option(help="Length of one step.")] = None,
    tau_ms: Annotated[float | None, typer.Option(help="Time constant.")] = None,
    activation: Annotated[str | None, typer.Option(help="relu, softplus, tanh or sigmoid.")] = None,
    noise: Annotated[float | None, typer.Option(help="Amplitude of the state noise.")] = None,
    array: Annotated[
        list[str] | None,
        typer.Option(metavar="OURS=THEIRS", help="Which array is which, as in w_rec=rnn.weight."),
    ] = None,
    orientation: Annotated[str | None, typer.Option(help="post-pre or pre-post.")] = None,
    update_rule: Annotated[str | None, typer.Option(help="voltage, rate or rectified.")] = None,
) -> None:
    """Convert networks of PsychRNN, spikeRNN, pycog, Masse et al. or PyTorch, or plain arrays."""
    with _plain_errors():
        from stressrnn.interop import networks

        options: dict[str, Any] = {"dt_ms": dt_ms, "tau_ms": tau_ms, "activation": activation}
        options |= {"noise": noise, "orientation": orientation, "update_rule": update_rule}
        options["arrays"] = {ours: _only(ours, theirs) for ours, theirs in _pairs(array).items()}
        if file.is_dir():
            results = list(networks.import_folder(file, out, **options))
        elif out.exists():
            raise InputError(f"{out} exists already. Choose another name, or remove it.")
        else:
            network = networks.import_network(file, **options)
            network.save(out)
            results = [network]
        written = [each for each in results if not isinstance(each, InputError)]
        if written:
            what = f"{len(written):,} networks" if len(written) > 1 else written[0]
            notes = [*dict.fromkeys(map(networks.note_on_inputs, written))]
            notes += [networks.note_on_other_files(file, out)] if file.is_dir() else []
            print(f"Wrote {out}: {what}.", *filter(None, notes), sep="\n")
        if refused := [str(each) for each in results if isinstance(each, InputError)]:
            first, *others = refused  # of which only the first line is told
            reasons = [
                first,
                *(reason.splitlines()[0].removesuffix(" It holds:") for reason in others),
            ]
            files_were = counted(len(refused), "file was", "files were")
            raise InputError("\n".join([f"{files_were} not imported.", *reasons]))
