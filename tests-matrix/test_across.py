"""What a user tells one framework reaches the model of every other, through one SQLite file."""

from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

from running import PROGRAMS, run

from memwell import Memory
from tools.matrix import CORE, PACKAGES

# A coding agent is kept from the user's other chats on purpose.
FRAMEWORKS = [name for name in PACKAGES if name not in (*CORE, "memwell-coding-agents")]
DBGPT = "dbgpt-native-memory"
FACTS = [
    ("I am allergic to walnuts.", "What am I allergic to?"),
    ("I live in Porto.", "Where do I live?"),
    ("My dog is called Biscuit.", "What is my dog called?"),
    ("I work as a midwife.", "What do I work as?"),
    ("I play the oboe.", "Which instrument do I play?"),
    ("My sister teaches geology.", "What does my sister teach?"),
    ("I drive a green Volvo.", "Which car do I drive?"),
    ("I am learning Icelandic.", "Which language am I learning?"),
    ("My daughter is called Maren.", "What is my daughter called?"),
    ("I take warfarin every morning.", "Which medicine do I take?"),
    ("I support Brentford.", "Which team do I support?"),
    ("I studied chemistry in Leeds.", "What did I study?"),
]
"""A statement and its question for each framework."""


def test_each_framework_recalls_what_each_other_was_told(installed, model_folder, tmp_path):
    facts = dict(zip(FRAMEWORKS, FACTS, strict=True))
    environments = {name: installed(name, "uv", "wheel") for name in FRAMEWORKS}

    def chat(name, *turns):
        """Return the model's prompt for each user and text, in a new process of the framework."""
        code = (PROGRAMS / "chat" / f"{name}.py").read_text(encoding="utf-8")
        code += "".join(f"say{turn!r}\n" for turn in turns)
        (tmp_path / name).mkdir(exist_ok=True)
        done = run(
            environments[name],
            code,
            tmp_path / name,
            MEMWELL_URL=f"sqlite:///{tmp_path / 'memory.db'}",
            MEMWELL_MODEL_DIR=model_folder,
        )
        assert done.logged == ""
        return dict(zip(turns, done.prompts, strict=True))

    def tell(name):
        chat(name, ("alice", facts[name][0]))

    def ask(name):
        questions = [question for writer, (_, question) in facts.items() if writer != name]
        return chat(name, *(("alice", text) for text in questions), ("bob", questions[0]))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(tell, FRAMEWORKS))
        prompts = dict(zip(FRAMEWORKS, pool.map(ask, FRAMEWORKS), strict=True))

    missed = [
        f"{writer} -> {reader}"
        for writer, reader in permutations(FRAMEWORKS, 2)
        if facts[writer][0] not in prompts[reader]["alice", facts[writer][1]]
    ]
    # DB-GPT keeps its conversations apart, so only the persona reaches it from elsewhere.
    persona = Memory("alice", f"sqlite:///{tmp_path / 'memory.db'}").persona().text
    assert all(word in persona for word in ("walnuts", "Porto", "warfarin"))
    assert missed == [
        f"{writer} -> {DBGPT}"
        for writer in FRAMEWORKS
        if writer != DBGPT and facts[writer][0] not in persona
    ]
    for_bob = [text for seen in prompts.values() for (who, _), text in seen.items() if who == "bob"]
    assert [fact for fact, _ in FACTS if fact in "\n".join(for_bob)] == []
