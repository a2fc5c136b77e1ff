"""Each package, installed alone and away from the checkout, runs its README's first example."""

from zipfile import ZipFile

import pytest
from installing import build, first_block
from running import run

from tools.matrix import CORE, PACKAGES, ROOT

SLOW = [pytest.mark.slow, pytest.mark.timeout(1800)]
REMEMBERED = {
    "integrations-common": "I moved to Porto in May.",
    "dbgpt-native-memory": "Zamora",
    "memwell-coding-agents": "user: Never edit the generated client.",
    "tdam-team-memory": "agent (analyst): We chose Postgres for the billing service.",
}
"""What only memory can put in an example's last prompt, or in what it prints if it has no model."""
USUALLY_REMEMBERED = "I am allergic to walnuts."

each_package = pytest.mark.parametrize("name", PACKAGES)
each_way = pytest.mark.parametrize(
    ("installer", "source"),
    [
        ("uv", "wheel"),
        pytest.param("uv", "path", marks=SLOW),
        pytest.param("uv", "git", marks=SLOW),
        pytest.param("pip", "wheel", marks=SLOW),
    ],
)


@each_package
def test_a_wheel_holds_all_its_sources_and_the_licence(name, wheels, clone):
    sources = clone / PACKAGES[name].path / "src"
    files = {file.relative_to(sources).as_posix() for file in sources.rglob("*") if file.is_file()}
    with ZipFile(wheels[name]) as wheel:
        held = {path: wheel.read(path) for path in wheel.namelist()}
    assert {path for path in held if ".dist-info/" not in path} == files
    assert f"{name.replace('-', '_')}/py.typed" in held
    licences = [held[path] for path in held if path.endswith(".dist-info/licenses/LICENSE")]
    assert licences == [(ROOT / "LICENSE").read_bytes()]


@each_package
def test_the_folder_and_the_sdist_build_the_same_wheel(name, wheels, clone, tmp_path):
    direct = build(clone / PACKAGES[name].path, tmp_path, "--wheel")
    assert direct.read_bytes() == wheels[name].read_bytes()


@each_package
@each_way
def test_our_names_come_from_our_files(name, installer, source, installed, wheels, clone):
    origins = installed(name, installer, source).origins
    places = {
        "wheel": lambda ours: wheels[ours],
        "path": lambda ours: clone / PACKAGES[ours].path,
        "git": lambda ours: clone,
    }
    expected = {ours: places[source](ours).as_uri() for ours in (name, *CORE)}
    assert {ours: origins[ours] for ours in PACKAGES if ours in origins} == expected


@each_package
@each_way
def test_no_other_framework_comes_with_it(name, installer, source, installed):
    origins = installed(name, installer, source).origins
    frameworks = {package.framework for package in PACKAGES.values()} & set(origins)
    assert frameworks == {PACKAGES[name].framework} - {None}


@each_package
@each_way
def test_the_first_example_remembers(name, installer, source, installed, model_folder, tmp_path):
    package = PACKAGES[name]
    if "assistant.yaml" in first_block(package, "python"):
        (tmp_path / "assistant.yaml").write_text(first_block(package, "yaml"), encoding="utf-8")
    done = run(
        installed(name, installer, source),
        first_block(package, "python"),
        tmp_path,
        actions=[("sql_query", {"sql": "SELECT branch, total FROM sales"})],
        MEMWELL_MODEL_DIR=model_folder,
    )
    assert done.logged == ""
    assert len(done.prompts) > 1 if package.framework else not done.prompts
    assert REMEMBERED.get(name, USUALLY_REMEMBERED) in [done.printed, *done.prompts][-1]
