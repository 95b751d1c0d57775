"""A file that would run code runs none, and a damaged or oversized one gets a clear refusal."""

import collections
import io
import os
import pickle
import resource
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import commands
import foreign_files
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import stressrnn as sr


class Writes:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


def zipped(name, content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return file.getvalue()


def test_a_pickle_that_would_write_a_file_writes_none_on_any_path(tmp_path):
    mark, folder = tmp_path / "written", tmp_path / "files"
    folder.mkdir()
    contents = {f"{k}.pkl": pickle.dumps({"w": Writes(mark)}, k) for k in range(6)}
    contents["instance.pkl"] = f"(S'{mark}'\nS'w'\nibuiltins\nopen\n.".encode()
    for content in contents.values():  # each is a true threat
        pickle.loads(content)
        mark.unlink()
    contents["zipped.pth"] = zipped("saved/data.pkl", contents["2.pkl"])
    mark_of_torch = pickle.dumps(0x1950A86A20F9469CFC6C, 2)
    contents["early.pth"] = mark_of_torch + 3 * contents["2.pkl"] + pickle.dumps([])
    contents["renamed.npz"] = contents["renamed.mat"] = contents["2.pkl"]
    contents["imports.pkl"] = b"cthis\ns\n."
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    np.savez(folder / "objects.npz", w_rec=np.array([Writes(mark)]), meta=np.array(Writes(mark)))
    for path in folder.iterdir():
        for read in (sr.import_network, sr.load):
            with pytest.raises(sr.InputError):
                read(path)
    commands.cli("import", folder, "--out", tmp_path / "nets", code=2)
    with pytest.raises(sr.InputError):
        sr.plan_study(
            {"cohort": {"name": "a", "folder": folder}, "experiment": {"kind": "topology"}}
        )
    foreign_files.pycog(tmp_path / "good.pkl", extra=Writes(mark))
    assert sr.import_network(tmp_path / "good.pkl").n_units == 6
    assert not mark.exists() and "this" not in sys.modules


@given(
    arrays.arrays(
        arrays.floating_dtypes() | arrays.integer_dtypes(), arrays.array_shapes(min_dims=0)
    ),
    st.integers(0, 5),
    st.booleans(),
)
def test_an_array_comes_out_of_a_pickle_as_it_went_in(tmp_path_factory, array, protocol, turned):
    array, path = array.T if turned else array, tmp_path_factory.getbasetemp() / "array.pkl"
    held = collections.OrderedDict(a=[None, array], b=np.float32(0.5), c="text", d=(1, 2))
    path.write_bytes(pickle.dumps({7: held}, protocol))
    read = sr.arrays_in(path)
    np.testing.assert_array_equal(read.pop("7.a.1"), array)
    assert {k: v.tolist() for k, v in read.items()} == {"7.b": 0.5, "7.c": "text", "7.d": [1, 2]}


def traps():
    """Each is small, and would take a careless reader all of its memory or time."""
    doubled = b"K\x01" + b"q\x00h\x00\x86" * 200
    long_text = b"X" + (10**6).to_bytes(4, "little") + b"a" * 10**6
    encoded = b"c_codecs\nencode\nq\x00" + long_text + b"X\x06\x00\x00\x00latin1\x86q\x01"
    tensor = foreign_files.checkpoint({"w": np.ones((2, 3))}, zipped=False)
    return {
        "a key that doubles 200 times": b"}" + doubled + b"K\x01s.",
        "a value that does": doubled + b".",
        "deep nesting": b"K\x01" + b"\x85" * 300_000 + b".",
        "a list within itself": b"]q\x00h\x00a.",
        "a far memo": b"K\x01r\xff\xff\xff\x7f.",
        "bytes that are not there": b"\x96" + (2**40).to_bytes(8, "little") + b".",
        "one text, encoded again and again": encoded + b"h\x00h\x01R" * 100_000 + b".",
        "no end of parts": b"N" * 3_000_001 + b".",
        "a huge array": pickle.dumps(np.ones(7), 2).replace(b"K\x07\x85", b"J\xff\xff\xff\x7f\x85"),
        "a huge tensor": tensor.replace(b"K\x02K\x03\x86", b"J\xff\xff\xff\x7f" * 2 + b"\x86"),
    }


def damaged(content, rng):
    spoilt = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        at, how = int(rng.integers(len(spoilt))), rng.integers(4)
        if how == 0:
            spoilt[at] = rng.integers(256)
        elif how == 1:
            spoilt[at : at + 4] = b"\xff\xff\xff\x7f"
        elif how == 2:
            del spoilt[at + 1 : at + rng.integers(2, 9)]
        else:
            spoilt = spoilt[: at + 1]
    return bytes(spoilt)


def feed(folder, rounds):
    """Run in a process of its own. Damage to a number alone can leave a file that opens."""
    import psutil

    rng, path = np.random.default_rng(0), folder / "fed.pkl"
    foreign_files.pycog(folder / "pycog.pkl")
    foreign_files.masse(folder / "masse.pkl")
    for ending, is_zipped in (("pth", True), ("pt", False)):
        (folder / f"torch.{ending}").write_bytes(
            foreign_files.checkpoint({"w": np.eye(3)}, is_zipped)
        )
    sound = {
        each: each.read_bytes() for each in (*folder.iterdir(), foreign_files.psychrnn(folder))
    }
    sr.import_network(folder / "pycog.pkl")
    room = psutil.Process().memory_info().vms + 2**29
    resource.setrlimit(resource.RLIMIT_AS, (room, room))
    resource.setrlimit(resource.RLIMIT_CPU, (90, 90))

    def is_refused(path, content):
        path.write_bytes(content)
        start = time.process_time()
        try:
            sr.import_network(path)
        except sr.InputError as error:
            assert path.name in str(error)
            return True
        finally:
            assert time.process_time() - start < 20
        return False

    for name, content in traps().items():
        assert is_refused(path, content), name
    refusals = [
        is_refused(p, damaged(content, rng)) for p, content in sound.items() for _ in range(rounds)
    ]
    assert np.mean(refusals) > 0.7
    matlab = foreign_files.spikernn(folder)
    content = matlab.read_bytes()
    assert all(is_refused(matlab, damaged(content, rng)) for _ in range(rounds // 100))


def test_damaged_and_oversized_files_are_refused_within_a_cap_on_memory_and_time(tmp_path):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    subprocess.run([sys.executable, __file__, tmp_path, "300"], env=environment, check=True)


def test_a_checkpoint_that_unpacks_beyond_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("stressrnn._util.limits.NETWORK_FILE_BYTES", 10**6)
    (tmp_path / "a.pth").write_bytes(zipped("saved/data.pkl", b"N" * 10**7))
    with pytest.raises(sr.InputError, match="unpacks to 10,000,000 bytes"):
        sr.import_network(tmp_path / "a.pth")


if __name__ == "__main__":
    feed(Path(sys.argv[1]), int(sys.argv[2]))
