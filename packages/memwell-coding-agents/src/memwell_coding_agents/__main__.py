"""`memwell-hook`. A host blocks the user's prompt on status 2, so nothing here exits with it."""

import sys

_FOR_PEOPLE = ("install", "uninstall", "namespace", "--help", "-h", "--version")


def main() -> None:
    arguments = sys.argv[1:]
    if not arguments and sys.stdin and sys.stdin.isatty():
        arguments = ["--help"]
    if arguments and arguments[0] in _FOR_PEOPLE:
        from memwell_coding_agents.setup.cli import run

        sys.exit(run(arguments))
    from memwell_coding_agents.hook.process import run_and_exit

    run_and_exit(arguments)


if __name__ == "__main__":
    main()
