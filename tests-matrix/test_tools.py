from dataclasses import replace

import pytest

from tools import hygiene, release
from tools.matrix import PACKAGES, touched_by


@pytest.mark.parametrize("name", PACKAGES)
def test_every_package_could_be_released_once_its_new_notes_have_a_version(name, monkeypatch):
    notes_for = release.notes
    monkeypatch.setattr(
        release,
        "notes",
        lambda text, new: notes_for(text.replace("## Unreleased", f"## {new}"), new),
    )
    version = PACKAGES[name].pyproject["project"]["version"]
    package, notes = release.check(f"{name}-v{version}")
    assert package.name == package.pyproject["project"]["name"] == name
    assert notes


@pytest.mark.parametrize(
    ("tag", "cause"),
    [("memwell-v9.9.9", "is version"), ("stranger-v0.1.0", "is not"), ("memwell-0.1", "is not")],
)
def test_a_wrong_tag_is_refused(tag, cause):
    with pytest.raises(ValueError, match=cause):
        release.check(tag)


def test_no_release_leads_to_a_strangers_package(monkeypatch):
    tag = f"tdam-team-memory-v{PACKAGES['tdam-team-memory'].pyproject['project']['version']}"
    monkeypatch.setattr(release, "notes", lambda *_: "New.")  # the changelog may be unreleased
    for name in ("integrations-common", "memwell"):
        monkeypatch.setitem(PACKAGES, name, replace(PACKAGES[name], publish=False))
    package, notes = release.check(tag)
    assert "in one command with `integrations-common` and `memwell`" in notes
    monkeypatch.setitem(PACKAGES, package.name, replace(package, publish=True))
    with pytest.raises(ValueError, match=r"Publish .* first"):
        release.check(tag)


def test_the_changelog_must_open_with_the_version():
    changelog = "# Changelog\n\n## 0.2.0\n\nNew.\n\n## 0.1.0\n\nOld.\n"
    assert release.notes(changelog, "0.2.0") == "New."
    with pytest.raises(ValueError, match="must open with"):
        release.notes(changelog, "0.1.0")


@pytest.mark.parametrize(
    ("path", "names"),
    [
        ("packages/memwell-langgraph/README.md", ["memwell-langgraph"]),
        ("packages/memwell/tests/test_facts.py", ["memwell"]),
        ("docs/cli.md", ["integrations-common", "memwell"]),
        ("packages/memwell/src/memwell/engine.py", list(PACKAGES)),
        ("tests-matrix/matrix.toml", list(PACKAGES)),
    ],
)
def test_a_change_tests_what_it_can_affect(path, names):
    assert [package.name for package in touched_by([path])] == names


def test_installing_one_of_ours_by_name_is_caught():
    assert hygiene.installs_by_name("pip install httpx 'memwell[server]>=0.1'") == ["memwell"]
    for command in ("uv tool install memwell", "pip3 install memwell", "uv run --with memwell x"):
        assert hygiene.installs_by_name(command) == ["memwell"]
    assert hygiene.installs_by_name("uv run --with rich memwell demo") == []
    assert hygiene.installs_by_name("uv pip install './packages/memwell[server]'") == []


def test_the_vendors_name_is_never_published():
    assert not PACKAGES["chatdev-memorysync"].publish
