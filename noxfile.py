"""Every check, as CI and a developer run it. `uv run nox --list` names the sessions."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent))

from tools import hygiene
from tools import release as releasing
from tools.matrix import CORE, PACKAGES, ROOT, Cell, Package, touched_by

nox.options.default_venv_backend = "uv"
nox.options.error_on_missing_interpreters = True
nox.options.sessions = ["lint", "across", "tests"]  # last, `across` would leave a core idle
nox.options.parallel = 2  # one session installs and checks types while the other tests

PYTEST = ["pytest>=8.4", "pytest-timeout>=2.3", "pytest-xdist>=3.6"]
MYPY = "mypy~=2.5.0"
# Tests start many short processes, which would each compile a framework again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
if shutil.which("pyenv"):  # it hides every Python but the one selected
    homes = sorted(Path(subprocess.getoutput("pyenv root")).glob("versions/3.1[1-9]*/bin"))
    os.environ["PATH"] = os.pathsep.join([*map(str, homes), os.environ["PATH"]])


def each(cells: list[Cell], by_package: bool = False) -> list[nox.param]:
    return [
        nox.param(cell.python, cell, id=cell.package.name if by_package else cell.name)
        for cell in cells
    ]


def install(session: nox.Session, cell: Cell, wheel: Path | None = None) -> None:
    """Install the package, from `wheel` if given, with its framework and what its tests need."""
    package = cell.package
    extras = f"[{','.join(package.extras)}]" if package.extras else ""
    ours = [] if wheel else ["-e"]
    ours.append(f"{wheel or package.folder}{extras}")
    for name in CORE:
        if name != package.name:
            ours += ["-e", str(PACKAGES[name].folder)]
    pins = [] if package.no_deps else cell.pins
    bounds = ["--resolution", "lowest-direct"] if cell.lowest_bounds else []
    session.install("--no-compile", "--no-sources", *bounds, *ours, *pins)
    # The pins are given again, or something that the tests need could upgrade the framework.
    session.install(
        "--no-compile", *PYTEST, "--group", f"{package.path}/pyproject.toml:test", *pins
    )
    if package.no_deps:
        session.install("--no-compile", "--no-deps", *cell.pins)


def pytest(session: nox.Session, folder: Path, *arguments: str) -> None:
    with session.chdir(folder):
        session.run("pytest", "-q", "-n", "auto", "--dist", "worksteal", *arguments)


@nox.session(python=False, allow_parallel=True)
def lint(session: nox.Session) -> None:
    """Run ruff on all code, and check the direction of imports, the docs' links and the tree."""
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy", "noxfile.py", "tools")
    sources = os.pathsep.join(str(package.folder / "src") for package in PACKAGES.values())
    session.run("lint-imports", "--no-cache", env={"PYTHONPATH": sources})
    if problems := hygiene.problems(git("ls-files")):
        session.error("\n".join(problems))


@nox.session(python=False)
def fix(session: nox.Session) -> None:
    """Format the code, and write the table of supported versions."""
    session.run("ruff", "check", "--fix-only", ".")
    session.run("ruff", "format", ".")
    hygiene.VERSIONS_PAGE.write_text(hygiene.versions_page(), encoding="utf-8")


@nox.session(allow_parallel=True)
@nox.parametrize("python,cell", each([p.usual for p in PACKAGES.values()], by_package=True))
def tests(session: nox.Session, cell: Cell) -> None:
    """Run strict mypy and the tests of one package, on its newest framework."""
    install(session, cell)
    session.install("--no-compile", MYPY)
    with session.chdir(cell.package.folder):
        session.run("mypy", "src")
    pytest(session, cell.package.folder, *session.posargs)


@nox.session
@nox.parametrize("python,cell", each([cell for p in PACKAGES.values() for cell in p.cells]))
def matrix(session: nox.Session, cell: Cell) -> None:
    """Run one package's tests on one framework version and one Python."""
    install(session, cell)
    pytest(session, cell.package.folder, *session.posargs)


@nox.session
@nox.parametrize(
    "python,cell",
    each([Cell(p, "latest", p.pythons[-1]) for p in PACKAGES.values()], by_package=True),
)
def latest(session: nox.Session, cell: Cell) -> None:
    """Run one package's tests on whatever version of its framework is out today."""
    install(session, cell)
    pytest(session, cell.package.folder, *session.posargs)


@nox.session(python="3.11", allow_parallel=True)
def across(session: nox.Session) -> None:
    """Build the wheels, install each alone, and test what crosses packages."""
    core = [part for name in CORE for part in ("-e", str(PACKAGES[name].folder))]
    session.install("--no-compile", *core, *PYTEST, "psycopg[binary,pool]")
    with session.chdir("tests-matrix"):
        session.run("pytest", "-q", *session.posargs)


@nox.session(python=False)
def slow(session: nox.Session) -> None:
    """Run the tests that take minutes: every install route, and the soak."""
    session.notify("across", ["-m", "slow"])
    session.notify("tests(memwell)", ["-m", "slow"])
    session.notify("tests(memwell-coding-agents)", ["-m", "slow"])


@nox.session
@nox.parametrize("python,cell", each([p.usual for p in PACKAGES.values()], by_package=True))
def coverage(session: nox.Session, cell: Cell) -> None:
    """Run one package's tests, and print the lines of its source that none of them reaches."""
    install(session, cell)
    session.install("--no-compile", "pytest-cov>=6")
    report = ["--cov=src", "--cov-branch", "--cov-report=term-missing:skip-covered"]
    pytest(session, cell.package.folder, *report, *session.posargs)


@nox.session(python="3.11")
def bench(session: nox.Session) -> None:
    """Measure memwell beside mem0 and MemPalace: `-- DATA_FOLDER`."""
    session.install("--compile-bytecode", *(str(PACKAGES[name].folder) for name in CORE))
    session.install("--group", "packages/memwell/pyproject.toml:bench")
    session.run("python", "packages/memwell/benchmarks/run.py", *session.posargs)


@nox.session(python=False)
def build(session: nox.Session) -> None:
    """Build into dist/ the packages that are named, or all of them."""
    for name in session.posargs or PACKAGES:
        session.run("uv", "build", "--no-sources", "-o", "dist", PACKAGES[name].path)


@nox.session(python=False)
def release(session: nox.Session) -> None:
    """Check a tag, build its package alone into dist/, and test the wheel: `-- PACKAGE-vX.Y.Z`."""
    try:
        package, notes = releasing.check(" ".join(session.posargs))
    except ValueError as error:
        session.error(str(error))
    shutil.rmtree(ROOT / "dist", ignore_errors=True)
    (ROOT / "build").mkdir(exist_ok=True)
    (ROOT / "build/notes.md").write_text(notes, encoding="utf-8")
    output(publish=json.dumps(package.publish))
    session.notify("build", [package.name])
    session.notify(f"wheel({package.name})", [])


@nox.session
@nox.parametrize("python,cell", each([p.usual for p in PACKAGES.values()], by_package=True))
def wheel(session: nox.Session, cell: Cell) -> None:
    """Run one package's tests against its wheel in dist/."""
    install(session, cell, wheel=built(cell.package))
    pytest(session, cell.package.folder, *session.posargs)


@nox.session(python=False)
def plan(session: nox.Session) -> None:
    """Print the sessions for GitHub Actions: `-- latest`, or those touched since `-- COMMIT`."""
    since = " ".join(session.posargs)
    if since == "latest":
        names = ["slow", *(f"{job}({n})" for job in ("latest", "coverage") for n in PACKAGES)]
    else:
        # A new branch or a forced push names a commit that is not here; then all is tested.
        known = since and git("rev-list", "--ignore-missing", "-1", since)
        changed = git("diff", "--name-only", f"{since}...HEAD") if known else ["noxfile.py"]
        names = [
            f"tests({package.name})" if cell == package.usual else f"matrix({cell.name})"
            for package in touched_by(changed)
            for cell in package.cells
        ]
    output(sessions=json.dumps(["lint", *names, "across"]))


@nox.session(python="3.11")
def tdam(session: nox.Session) -> None:
    """Test against the real TDAM gateway, on loopback. It needs Node 22.16 or later."""
    package, gateway = PACKAGES["tdam-team-memory"], "@tencentdb-agent-memory/memory-tencentdb"
    install(session, package.usual)
    with tempfile.TemporaryDirectory() as folder:
        release = f"{gateway}@0.3.0-beta.1"  # `latest` has no gateway
        session.run(
            "npm", "install", "--ignore-scripts", "--prefix", folder, release, external=True
        )
        session.env["TDAM_PACKAGE"] = f"{folder}/node_modules/{gateway}"
        pytest(session, package.folder, "tests/test_real_gateway.py", *session.posargs)


@nox.session(python="3.11")
def dbgpt_server(session: nox.Session) -> None:
    """Test the DB-GPT README's recipe in the real `dbgpt-app` server, on loopback."""
    package = PACKAGES["dbgpt-native-memory"]
    install(session, package.usual)
    session.install(f"dbgpt-app=={package.newest}", *package.usual.pins, "openai")
    with session.chdir(package.folder):
        session.run("pytest", "-q", "-m", "server", *session.posargs)


@nox.session(python="3.11")
def coding_hosts(session: nox.Session) -> None:
    """Test the hook in the real Codex CLI and Gemini CLI, with no network. It needs Linux."""
    package = PACKAGES["memwell-coding-agents"]
    install(session, package.usual)
    session.install("--no-compile", "-e", f"{PACKAGES['memwell'].folder}[mcp,server]")
    session.run("memwell", "models", "--english")
    hosts = ["@openai/codex@0.177.4", "@google/gemini-cli@0.72.0"]
    only_loopback = ["unshare", "--map-root-user", "--net", "sh", "-c"]
    only_loopback += ['ip link set lo up && exec "$@"', "sh"]
    with tempfile.TemporaryDirectory() as folder, session.chdir(package.folder):
        session.run("npm", "install", "--ignore-scripts", "--prefix", folder, *hosts, external=True)
        session.env["CODING_HOSTS"] = f"{folder}/node_modules/.bin"
        session.run(*only_loopback, "pytest", "-q", "-m", "hosts", *session.posargs, external=True)


@nox.session(python="3.12")
def chatdev_checkout(session: nox.Session) -> None:
    """Install into a copy of a ChatDev checkout, and run its ChatDev_v1.yaml: `-- PATH`."""
    if len(session.posargs) != 1:
        session.error("Name the checkout: nox -s chatdev_checkout -- PATH")
    package = PACKAGES["chatdev-memorysync"]
    install(session, package.usual)
    session.env["CHATDEV_CHECKOUT"] = str(Path(session.invoked_from, session.posargs[0]))
    with session.chdir(package.folder):
        session.run("pytest", "-q", "tests/test_chatdev_v1.py")


def built(package: Package) -> Path:
    version = package.pyproject["project"]["version"]
    return ROOT / "dist" / f"{package.name.replace('-', '_')}-{version}-py3-none-any.whl"


def git(*arguments: str) -> list[str]:
    return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True).splitlines()


def output(**values: str) -> None:
    """Print values, and hand them to the workflow's later steps if there is one."""
    lines = "".join(f"{name}={value}\n" for name, value in values.items())
    print(lines, end="")
    if path := os.environ.get("GITHUB_OUTPUT"):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(lines)
