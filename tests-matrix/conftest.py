"""The wheels and the environments, each made once for all the tests that use it."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest
from installing import build, clone_into, install

from memwell.embedder import Embedder
from memwell.models.files import cached_folder
from memwell.settings import Settings
from tools.matrix import PACKAGES


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    return clone_into(tmp_path_factory.mktemp("clone"))


@pytest.fixture(scope="session")
def wheels(clone, tmp_path_factory):
    """Each package's wheel, built from its sdist as a release is."""
    folder = tmp_path_factory.mktemp("dist")
    with ThreadPoolExecutor(2) as pool:
        built = pool.map(lambda p: build(clone / p.path, folder / p.name), PACKAGES.values())
        return dict(zip(PACKAGES, built, strict=True))


@pytest.fixture(scope="session")
def installed(clone, wheels, tmp_path_factory):
    """`installed(name, installer, source)` is an environment with that package alone."""

    @cache
    def installed(name, installer, source):
        folder = tmp_path_factory.mktemp(f"{name}-{installer}-{source}")
        return install(PACKAGES[name], installer, source, folder, clone, wheels)

    return installed


@pytest.fixture(scope="session")
def model_folder():
    """One copy of the embedding model, or each new home folder would download its own."""
    Embedder()
    return str(Settings.from_environment().model_dir or cached_folder())
