import gc
import os
import tempfile

gc.set_threshold(100_000)  # Python's usual 700 spends a twentieth of the tests on collecting

os.environ |= {"JAX_PLATFORMS": "cpu", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}

# The tests start many workers, which would each compile the same few programs.
COMPILED = tempfile.TemporaryDirectory()
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", COMPILED.name)
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"

import jaxtyping
import named_axes

jaxtyping.install_import_hook(
    [f"stressrnn.{package}" for package in named_axes.PACKAGES], "named_axes.checked"
)

from types import SimpleNamespace

import hypothesis
import pytest

import stressrnn as sr

hypothesis.settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="module", autouse=True)
def pictures_only_where_they_are_tested(request):
    """Drawing is most of the time of a small study. A module that looks at it sets DRAWS."""
    with pytest.MonkeyPatch.context() as patch:
        if not getattr(request.module, "DRAWS", False):
            for name in ("picture", "key_picture"):
                patch.setattr(f"stressrnn.report.record.Section.{name}", None)
            patch.setattr(
                "stressrnn.report.build.learning", SimpleNamespace(figure=lambda run: None)
            )
        yield


@pytest.fixture(scope="session")
def task():
    return sr.tasks.DelayedComparison()


@pytest.fixture(scope="session")
def naive():
    return sr.examples.load("naive")


@pytest.fixture(scope="session")
def small(task):
    return sr.Network.create(task, n_units=20, seed=1, spectral_radius=0.9)


@pytest.fixture(params=["native", "jax"])
def engine(request):
    return request.param
