"""A team builds on what it concluded in an earlier run.

    python two_runs.py first
    python two_runs.py second

Memory goes to `MEMWELL_URL`, else to a file in your data folder. The agents are plain functions, so
that this needs no key: call your model in their place.
"""

import sys

from tdam_team_memory import TeamMemory

team = TeamMemory(user_id="billing-team", recall_timeout=30)


def researcher(prompt: str) -> str:
    return "Postgres took 4,100 invoice writes a second in our trial, and MongoDB took 2,300."


def analyst(prompt: str) -> str:
    winner = "Postgres" if "Postgres took 4,100" in prompt else "nothing yet"
    return f"We chose {winner} as the database for the billing service."


def planner(prompt: str) -> str:
    if "We chose Postgres" in prompt:
        return "Back up the billing database nightly with pg_basebackup."
    return "I cannot plan backups before a database is chosen."


def first() -> None:
    with team.run() as run:
        run.report("researcher", researcher(run.prompt("Compare databases for billing.")))
        evidence = run.shared["researcher/result"]
        conclusion = analyst(run.prompt(f"Choose a database for billing. Evidence: {evidence}"))
        run.report("analyst", conclusion)
    print(conclusion)


def second() -> None:
    with team.run() as run:
        prompt = run.prompt("Plan backups for the database of the billing service.")
        plan = planner(prompt)
        run.report("planner", plan)
    print(prompt, plan, sep="\n\n")


if __name__ == "__main__":
    {"first": first, "second": second}[sys.argv[1]]()
