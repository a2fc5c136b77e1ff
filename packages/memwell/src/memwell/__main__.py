"""`python -m memwell` is the `memwell` command."""

from memwell.cli import main

main(prog_name="memwell")
