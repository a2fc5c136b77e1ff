from typing import ClassVar

from langchain.agents import create_agent
from langchain_core.messages import AIMessageChunk, HumanMessage, RemoveMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from scripted import Script, Scripted, calling, weather

from integrations_common.testing.adapters import IMAGE, ChatConformance, Driver, Outcome
from memwell_langgraph import GraphMemory, MemoryMiddleware

TOOLS = {
    "weather": "weather",
    "search": "search_memory",
    "store": "store_memory",
    "withhold": "withhold_memory",
}


class Middleware(Driver):
    module = "memwell_langgraph"
    lacks: ClassVar = {"windows": "the checkpointer hands history back, and the adapter never does"}

    def __init__(self, url, **options):
        super().__init__(url, **options)
        self.agent = self.build()

    def build(self):
        return create_agent(
            Scripted(),
            [weather],
            system_prompt=self.instructions,
            middleware=[MemoryMiddleware(self.url, tools=True, **self.options)],
            checkpointer=InMemorySaver(),
        )

    def run(self, step):
        script = self.script(step)
        state = self.agent.invoke(**self.arguments(step))
        return self.outcome(step, script, state["messages"][-1].text)

    async def arun(self, step):
        script = self.script(step)
        state = await self.agent.ainvoke(**self.arguments(step))
        return self.outcome(step, script, state["messages"][-1].text)

    def stream(self, step):
        script = self.script(step)
        events = list(self.agent.stream(**self.arguments(step), stream_mode="messages"))
        return self.outcome(step, script, self.joined(events))

    async def astream(self, step):
        script = self.script(step)
        stream = self.agent.astream(**self.arguments(step), stream_mode="messages")
        return self.outcome(step, script, self.joined([event async for event in stream]))

    def replay(self, step):
        _, before_last_node, *_ = self.agent.get_state_history(self.arguments(step)["config"])
        self.agent.invoke(None, before_last_node.config, context={"user_id": step.user})

    def edit(self, step, back):
        """Fork from the checkpoint before the message, as a chat UI does."""
        arguments, script = self.arguments(step), self.script(step)
        thread = self.agent.get_state(arguments["config"])
        edited = [m for m in thread.values["messages"] if m.type == "human"][-back]
        earlier = self.agent.get_state_history(arguments["config"])
        size = thread.values["messages"].index(edited)
        start = next(s for s in earlier if not s.next and len(s.values["messages"]) == size)
        state = self.agent.invoke(**{**arguments, "config": start.config})
        return self.outcome(step, script, state["messages"][-1].text)

    def trim(self, step):
        config = self.arguments(step)["config"]
        first = self.agent.get_state(config).values["messages"][:2]
        self.agent.update_state(config, {"messages": [RemoveMessage(id=m.id) for m in first]})

    def script(self, step):
        calls = [(TOOLS[call.tool], call.arguments) for call in step.calls]
        return Script(*([calling(*calls)] if calls else []), step.answer)

    def arguments(self, step):
        image = {"type": "image", "base64": IMAGE, "mime_type": "image/png"}
        content = [{"type": "text", "text": step.text}, image] if step.image else step.text
        # A checkpointer has no users, so only the first of them can own the plain id.
        thread = step.conversation if step.user == "alice" else f"{step.user}/{step.conversation}"
        return {
            "input": {"messages": [{"role": "user", "content": content}]},
            "config": {"configurable": {"thread_id": thread}},
            "context": step.user and {"user_id": step.user},
        }

    def turns(self, user, conversation):
        return super().turns(user, conversation if user == "alice" else f"{user}/{conversation}")

    def joined(self, events):
        return "".join(chunk.text for chunk, _ in events if isinstance(chunk, AIMessageChunk))

    def outcome(self, step, script, answer):
        checkpoints = self.agent.checkpointer.list(self.arguments(step)["config"])
        parameters = {short: script.tools[TOOLS[short]] for short in ("search", "store")}
        systems = [messages[0].text for messages in script.seen]
        return Outcome(answer, script.prompts, str(list(checkpoints)), parameters, systems)


class HandBuilt(Middleware):
    def build(self):
        memory = GraphMemory(self.url, **self.options)
        tools = [weather, *memory.tools]

        def respond(state):
            prompt = memory.recall([("system", self.instructions), *state["messages"]])
            return {"messages": Scripted().bind_tools(tools).invoke(prompt)}

        graph = StateGraph(MessagesState).add_node(respond).add_node(ToolNode(tools))
        graph.add_node(memory.record).add_edge(START, "respond").add_edge("tools", "respond")
        graph.add_conditional_edges(
            "respond", tools_condition, {"tools": "tools", "__end__": "record"}
        )
        return graph.compile(InMemorySaver())

    def edit(self, step, back):
        """Send the message again under its id, which replaces it in the thread."""
        arguments, script = self.arguments(step), self.script(step)
        thread = self.agent.get_state(arguments["config"]).values["messages"]
        edited = [message for message in thread if message.type == "human"][-back]
        arguments["input"] = {"messages": [HumanMessage(step.text, id=edited.id)]}
        return self.outcome(step, script, self.agent.invoke(**arguments)["messages"][-1].text)


class TestMiddleware(ChatConformance):
    driver = Middleware


class TestHandBuiltGraph(ChatConformance):
    driver = HandBuilt
