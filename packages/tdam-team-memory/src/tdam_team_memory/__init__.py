"""Memory for a team of agents: exact within a run, recalled across runs."""

from tdam_team_memory.team import FINDINGS, Run, TeamMemory

__all__ = ["FINDINGS", "Run", "TeamMemory"]
