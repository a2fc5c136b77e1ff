from crewai import Agent

from memwell_crewai import LongTermMemory


def say(user, text):
    memory = LongTermMemory(user_id=user, recall_timeout=60)
    Agent(role="Chef", goal="Cook", backstory="You cook.", llm="gpt-4o", memory=memory).kickoff(
        text
    )
