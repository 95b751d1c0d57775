"""A lab's table gives the same numbers however it was saved, or a message that names the cause."""

import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import stats

import stressrnn as sr
from stressrnn.screening import estimates, recordings

SHARED = Path(__file__).parents[2] / "shared" / "recordings"
CLEAN = pd.read_csv(sr.examples.table(), skiprows=1)
RATE, AMPLITUDE = CLEAN.columns[[3, 5]]


def read(data, columns=None, chance=0.5, **options):
    recorded = recordings.read(data, columns or {}, **options)
    return estimates.means(recorded), estimates.estimate(recorded, chance)


def table(text):
    return pd.read_csv(io.StringIO(text.replace(" / ", "\n")), dtype=str, keep_default_na=False)


def assert_as_clean(data, **options):
    want, got = (
        read(*each)[1].table.set_index("measure") for each in ((CLEAN,), (data, *options.values()))
    )
    np.testing.assert_allclose(got.loc[want.index, ["percent", "low"]], want[["percent", "low"]])


def test_the_animal_is_the_unit_and_errors_are_those_of_the_delta_method():
    means, estimated = read(CLEAN)
    by_mouse = (
        CLEAN.query("`Cell type` == 'pyramidal'")
        .groupby(["Group", "Mouse"])[[RATE, AMPLITUDE]]
        .mean()
    )
    before, after = by_mouse.loc["control"], by_mouse.loc["stress"]
    assert means["n"].eq(5).all() and means["sem"][0] == pytest.approx(stats.sem(before[RATE]))
    ratio = (after.mean() / before.mean()).to_numpy()
    relative = sum(g.cov().to_numpy() / 5 / np.outer(g.mean(), g.mean()) for g in (before, after))
    shrunk = np.where(np.eye(2), 1, 8 / 14) * 8 / 6 * relative * np.outer(ratio, ratio)
    np.testing.assert_allclose(estimated.changes.ratios[0, [0, 3]], ratio)
    np.testing.assert_allclose(estimated.changes.covariance[0][np.ix_([0, 3], [0, 3])], shrunk)
    assert_as_clean(pd.concat([CLEAN] * 3))  # more cells of the same mice make nothing surer


def test_pairing_removes_what_animals_share():
    rows = [(k, dose, 2**k * (1 - dose / 10)) for k in range(4) for dose in (0, 1, 4)]
    changes = read(pd.DataFrame([*rows, (9, 0, 100)], columns=["rat", "dose", "rate"]))[1].table
    np.testing.assert_allclose(changes[["percent", "low"]], [[-10, -10], [-40, -40]])
    assert changes["paired"].all()


@pytest.mark.parametrize(
    "saved",
    [
        lambda t: t.to_csv(index=False, sep=";", decimal=",").encode("cp1252"),
        lambda t: t.to_csv(index=False, decimal=",", na_rep="N/A").encode(),
        lambda t: t.to_csv(sep="\t", lineterminator="\r\n").encode("utf-16"),
        lambda t: t.to_csv(index=False).upper().replace(",", " , ").encode("utf-8-sig"),
        lambda t: (
            "Stress, 2026\n\n" + t.to_csv(index=False).replace("\n", "\n,,,\n") + "a note"
        ).encode(),
        lambda t: (
            t[:9].to_csv(index=False) + t[9:].to_csv(index=False) + "Mean,,,5,4,30"
        ).encode(),
        lambda t: (
            t.assign(**{AMPLITUDE: -t[AMPLITUDE]}).to_csv().replace("-", "\N{MINUS SIGN}").encode()
        ),
    ],
)
def test_a_text_file_however_it_was_saved(tmp_path, saved):
    (tmp_path / "mice.csv").write_bytes(saved(CLEAN))
    assert_as_clean(tmp_path / "mice.csv")


def test_a_workbook_with_notes_a_title_and_merged_labels(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the group"])
    sheet = book.create_sheet("Cells")
    sheet.append([None, "Recordings"])
    for row in [[], CLEAN.columns, *CLEAN.astype(object).where(CLEAN.notna(), None).to_numpy()]:
        sheet.append([None, *row])
    for rows in ("C4:C28", "C29:C53"):
        sheet.merge_cells(rows)
    book.save(tmp_path / "mice.xlsx")
    assert_as_clean(tmp_path / "mice.xlsx")

    book.copy_worksheet(sheet)
    book.save(tmp_path / "mice.xlsx")
    with pytest.raises(sr.InputError, match="several sheets"):
        read(tmp_path / "mice.xlsx")
    assert len(read(tmp_path / "mice.xlsx", sheet="cells")[0]) == 12
    sheet["XFD1000000"] = 1
    book.save(tmp_path / "mice.xlsx")
    with pytest.raises(sr.InputError, match="XFD1000000"):
        read(tmp_path / "mice.xlsx")


def test_long_and_wide_tables_and_other_headings():
    assert_as_clean(CLEAN.melt(CLEAN.columns[:3], var_name="Measure", value_name="Value"))
    assert_as_clean(CLEAN.rename(columns={AMPLITUDE: "Miniature IPSC amp"}))
    by_type = CLEAN.pivot_table(index=["Mouse", "Group"], columns="Cell type")
    assert_as_clean(by_type)
    assert_as_clean(by_type.unstack("Group"))
    renamed = CLEAN.rename(columns={"Mouse": "Tier", RATE: "FR x"}).assign(rate=1)
    assert_as_clean(renamed, columns={"animal": "tier", "rate": "FR x"})


def test_rows_can_be_picked_and_what_is_averaged_over_is_said():
    both = pd.concat([CLEAN.assign(region="PFC"), CLEAN.assign(region="CA1", **{RATE: 1})])
    assert "averaged over 'region' ('PFC', 'CA1')" in recordings.read(both, {}).notes[0]
    assert read(both, where={"Region": "pfc"})[0].equals(read(CLEAN)[0])
    summed_up = table("group,rat,rate / wt,1,1 / wt,2,3 / wt,Mean,2 / wt,n,2 / ko,1,2 / ko,2,4")
    means, estimated = read(summed_up)
    assert means["n"].tolist() == [2, 2] and not estimated.table["paired"].any()


def test_spontaneous_currents_multiply_and_accuracy_counts_above_chance():
    rows = "animal,group,sEPSC freq,sEPSC amp,delay (s),% correct"
    for animal in range(4):
        scale, lost = (0.5, 10) if animal > 1 else (1, 0)
        group = "ko" if lost else "WT"
        rows += "".join(
            f" / {animal},{group},{4 * scale},-{20 * scale},{d},{90 - d * lost}" for d in (1, 2)
        )
    changes = read(table(rows))[1].changes
    assert changes.measures == ["epsc_e", "accuracy@1000 ms", "accuracy@2000 ms"]
    np.testing.assert_allclose(changes.ratios, [[0.25, 0.75, 0.5]])
    assert list(changes.lateness.values()) == [0, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("group,rate / a,1 / b,2", "which of 'a', 'b' is the control"),
        ("group,rate / sham,1 / b,2 / c,3", "--treated 'b'"),
        ("group,rate / sham,1 / ,2", "row 3, column 'group': the cell is empty"),
        ("group,rate / sham,1 / b,2 Hz", "row 3, column 'rate': '2 Hz' is not a plain number"),
        ('group,rate / sham,"1,234" / b,2', "may be decimal, or mark thousands"),
        ("group;rate / sham;1.234 / b;2,5", "row 2.*among decimal commas"),
        ("group,rate / sham,1,5 / b,2", "row 2 has more cells"),
        ("group,rate / sham,inf / b,2", "not a finite number"),
        ("group,type,rate / sham,e,1 / b,VIP,2", "row 3, column 'type': the cell type 'VIP'"),
        ("group,genotype,rate / sham,wt,1 / b,ko,2", "could both be the group"),
        ("group,mouse,rate / sham,1,1 / b,,2", "Give every row its animal"),
        ("group,accuracy / sham,85 / b,0.7", "a share or a percentage"),
        ("group,epsc / sham,-5 / b,-4 / b,4", "row 4.*sign"),
        ("group,dose,rate / sham,0,1 / sham,1,1 / b,0,2", "two experiments"),
        ("dose,rate / 1,1 / 2,2", "no row has a dose of 0"),
        ("group,speed / sham,1 / b,2", "no column is a measure.*'speed'"),
        ("animal,rate / 1,1 / 2,2", "no column tells the control"),
        ("group,type,rate / sham,PV+,1 / b,PV-,2", "the cell type 'PV-'"),
        ("group,mEPSC amp / sham,1 / b,2 /  / group,mIPSC amp / b,3", "row 5.*a second table"),
        ("group,rate / sham,1 / b,2 / Interneurons / b,3", "row 4.*is a title"),
        (",PV / group,rate / sham,1 / b,2", "as in 'PV rate'"),
        ("group;ipsc / sham;900 / b;1.100", "row 3.*may mark thousands"),
        ("group,correct,trials / sham,72,80 / b,70,100", "For counts"),
        ("group,correct / sham,1 / sham, / b,1", "Give errors as 0"),
        ("group,class,rate / sham,pyr,1 / sham,FS,1 / b,FS,2", "cell_type='class'"),
        ("group,time,rate / sham,pre,1 / b,pre,1 / b,post,2", "--where 'time=pre'"),
        ("drug,dose,rate / saline,0,1 / a,1,1 / b,1,2", "'drug'.*divides the rows"),
        ("group,rate / sham,1 / b,2 / b,-999", "row 4.*cannot be a recorded value"),
        ("rate sham (Hz),rate b (spikes/min) / 1,60", "several units"),
        ("group,measure,value,unit / sham,ipsc,1,nA / b,ipsc,900,pA", "several units"),
        ("", "empty"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text.replace(" / ", "\n"))
    with pytest.raises(sr.InputError, match=cause):
        read(tmp_path / "t.csv")


def test_too_many_rows_are_refused_unread(tmp_path):
    (tmp_path / "t.csv").write_bytes(b"\xff\n" * 2_000_100)
    with pytest.raises(sr.InputError, match="limit of 2,000,000 rows"):
        read(tmp_path / "t.csv")


@pytest.mark.skipif(not SHARED.exists(), reason="needs the public recordings")
def test_a_labs_own_table():
    headings = {"animal": "subjid", "dose": "dosage", "correct": "choice"}
    answer = sr.screen(SHARED / "muscimol_trials.csv", columns=headings)
    assert answer.means["mean"].round(3).tolist() == [0.439, 0.405, 0.422, 0.327]
    assert answer.withheld and "not clearly above chance" in str(answer)
