import os

from helpers import git, repository

from memwell_coding_agents.hook.repository import namespace_of


def test_all_worktrees_and_folders_of_a_repository_share_its_namespace(tmp_path):
    shop = repository(tmp_path / "my shöp")
    git(shop, "worktree", "add", tmp_path / "outside")
    git(shop, "worktree", "add", shop / ".claude/worktrees/inside")
    (shop / "src/.git").mkdir(parents=True)  # empty, so no repository
    (tmp_path / "link").symlink_to(shop / "src")
    folders = [
        "my shöp/src",
        "my shöp/deleted",
        "outside",
        "my shöp/.claude/worktrees/inside",
        "link",
    ]
    assert {namespace_of(tmp_path / folder) for folder in folders} == {str(shop)}


def test_the_worktrees_of_a_bare_repository_share_one(tmp_path):
    git(tmp_path, "clone", "--bare", repository(tmp_path / "shop"), "bare.git")
    for name in ("a", "b"):
        git(tmp_path / "bare.git", "worktree", "add", tmp_path / name)
    assert {namespace_of(tmp_path / name) for name in "ab"} == {str(tmp_path / "bare.git")}


def test_a_submodule_is_its_own_repository_in_every_worktree(tmp_path):
    shop = repository(tmp_path / "shop")
    git(shop, "submodule", "add", repository(tmp_path / "library"), "vendor/library")
    git(shop, "commit", "-m", "Add it")
    git(shop, "worktree", "add", tmp_path / "hotfix")
    git(tmp_path / "hotfix", "submodule", "update", "--init")
    found = {namespace_of(tmp_path / top / "vendor/library") for top in ("shop", "hotfix")}
    assert found == {f"{shop}/.git/modules/vendor/library"}


def test_outside_a_repository_each_folder_is_its_own_even_among_dotfiles(home):
    git(home, "init")
    folders = [home, home / "a", home / "b"]
    assert list(map(namespace_of, folders)) == list(map(str, folders))


def test_a_path_that_is_no_valid_id_still_has_a_namespace_of_its_own(tmp_path):
    names = [os.fsdecode(b"\xe9"), os.fsdecode(b"\xe8"), "a/" * 300 + "x", "a/" * 300 + "y"]
    assert len({namespace_of(tmp_path / name).encode()[:512] for name in names}) == 4
