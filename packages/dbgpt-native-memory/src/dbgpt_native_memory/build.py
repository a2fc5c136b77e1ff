"""`native_agent`: the call that builds an agent with its memory, tools and prompt."""

from dataclasses import replace
from typing import Any, Unpack, get_args

from dbgpt.agent import AgentContext, LLMConfig
from dbgpt.agent.resource import ToolPack
from dbgpt.core import Embeddings, LLMClient, PromptTemplate

from dbgpt_native_memory.agent import NativeReActAgent
from dbgpt_native_memory.conversation import check_conversation_id
from dbgpt_native_memory.facts import MemoryOptions, UserFacts
from dbgpt_native_memory.settings import DEFAULT_PREFIX, Folder, Settings
from dbgpt_native_memory.tools import tools_in
from dbgpt_native_memory.workspace import Workspace
from integrations_common import Backend, ConfigurationError
from integrations_common.adapter import OnError, threaded

_GOAL = """\
Answer the user's questions by choosing the right ACTION from the ACTION SPACE.
{% if instructions %}# INSTRUCTIONS #
{{ instructions }}
{% endif %}# ACTION SPACE #
Use these actions to carry out the"""  # DB-GPT's template goes on with "task."


async def native_agent(
    conversation: str | AgentContext,
    llm: LLMClient | LLMConfig,
    tools: Any = (),
    *,
    name: str | None = None,
    instructions: str = "",
    legacy_prompt: str | PromptTemplate | None = None,
    user_id: str | None = None,
    backend: str | Backend | None = None,
    embeddings: Embeddings | None = None,
    env_prefix: str = DEFAULT_PREFIX,
    data_root: Folder | None = None,
    agent: NativeReActAgent | None = None,
    **options: Unpack[MemoryOptions],
) -> NativeReActAgent:
    """Return a built ReAct agent that carries on where the conversation left off.

    Args:
        conversation: Its id, or an `AgentContext` with it.
        llm: The model.
        tools: Tools, packs, or a list of either. `todowrite` is added.
        name: What the agent calls itself. By default the product that `env_prefix` names.
        instructions: Your guidance, as plain text, for the native prompt.
        legacy_prompt: The system prompt when the native one is off. Text is a Jinja template.
        user_id: Keep this user's persona, and show it in all their conversations.
        backend: Where those facts go. By default `MEMWELL_URL`, else a file under the data root.
        embeddings: The model for long-term memory, in place of memwell's.
        env_prefix: What the variables' names start with.
        data_root: The folder for every file, in place of the variable.
        agent: An unbuilt agent to use, with fields such as `max_retry_count`, or of a subclass.
        options: See `MemoryOptions`.

    Raises:
        ConfigurationError: An argument or a variable is wrong, or the conversation is another's.
    """
    settings = Settings.load(env_prefix, data_root)
    context = _context(conversation, settings)
    _check(options, anonymous=user_id is None, backend=backend)
    agent = NativeReActAgent() if agent is None else agent  # type: ignore[call-arg]
    if not isinstance(agent, NativeReActAgent) or agent.llm_client:
        raise ConfigurationError("agent is a NativeReActAgent that has not been built yet.")
    given = await tools_in(tools)

    def open_workspace() -> Workspace:
        user = None if user_id is None else UserFacts(settings, context, user_id, backend, options)
        on_error = options.get("on_error", "fallback")
        return Workspace.open(settings, context, user, embeddings, on_error)

    workspace = agent._workspace = await threaded(open_workspace)()
    if settings.native_prompt:
        product = None if env_prefix == DEFAULT_PREFIX else settings.product.title()
        _bind_identity(agent, name or product or agent.name, instructions)
    elif isinstance(legacy_prompt, str):
        agent.bind(
            PromptTemplate(template=legacy_prompt, input_variables=[], template_format="jinja2")
        )
    elif legacy_prompt:
        # A strict f-string template refuses the variables that it does not use.
        agent.bind(legacy_prompt.model_copy(update={"template_is_strict": False}))
    agent.bind(context).bind(workspace.memory)
    agent.bind(llm if isinstance(llm, LLMConfig) else LLMConfig(llm_client=llm))
    agent.bind(ToolPack([*given, workspace.todos.tool()]))  # ours replaces the server's todowrite
    await agent.build()
    agent.init_context_management()  # only now is there a model for it to summarise with
    return agent


def _context(conversation: str | AgentContext, settings: Settings) -> AgentContext:
    if not isinstance(conversation, AgentContext):
        conversation = AgentContext(conversation, enable_vis_message=False)
    check_conversation_id(conversation.conv_id)
    return replace(
        conversation,
        gpts_app_code=conversation.gpts_app_code or "react_agent",
        gpts_app_name=conversation.gpts_app_name or "ReAct",
        output_dir=str(settings.snapshots),
        enable_context_management=True,
    )


def _check(options: MemoryOptions, *, anonymous: bool, backend: object) -> None:
    if unknown := options.keys() - MemoryOptions.__annotations__.keys():
        raise ConfigurationError(f"native_agent has no option {min(unknown)!r}.")
    if (on_error := options.get("on_error", "fallback")) not in get_args(OnError):
        raise ConfigurationError(f"on_error is 'fallback' or 'raise'; got {on_error!r}.")
    given: dict[str, object] = {"backend": backend, **options}
    for name in ("backend", "tenant_id", "namespace", "shared", "metadata"):
        if anonymous and given.get(name):
            raise ConfigurationError(f"{name} is for a user's facts: pass user_id too.")


def _bind_identity(agent: NativeReActAgent, name: str, instructions: str) -> None:
    """Keep the role: stored steps are found by it, under either prompt."""
    agent.bind(agent.profile.model_copy(update={"name": name, "goal": _GOAL}))
    # DB-GPT renders a name as a template.
    agent._variables = {"name": "{{ identity }}", "identity": name, "instructions": instructions}
