from langchain.agents import create_agent

from memwell_langgraph import MemoryMiddleware


def say(user, text):
    agent = create_agent("openai:gpt-4o", middleware=[MemoryMiddleware(recall_timeout=60)])
    agent.invoke({"messages": text}, context={"user_id": user})
