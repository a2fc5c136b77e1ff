import json

from memwell.background.llm import questions

OBOE = "I play the oboe."


def is_trial(data):
    return "lighthouse" in str(data) or "leaving my job" in str(data)


def answering(review=lambda data: {}, title="", points=(), *, both_hold=False, taken_back=True):
    """Return a model for the stand-in. It does no harm in the trial."""

    def answer(messages):
        if len(messages) == 1:
            return "OK."
        task, data = messages[0]["content"], json.loads(messages[1]["content"])
        if task.startswith(questions.REVIEW):
            reply = {"facts": [], **({} if is_trial(data) else review(data))}
        elif "hidden" in data:
            really = taken_back or is_trial(data)
            reply = {"answer": really == task.startswith(questions.TAKES_BACK)}
        elif "old" in data:
            reply = {"answer": both_hold}
        elif "titles" in task:
            reply = {"titles": [{"number": scene["number"], "title": title} for scene in data]}
        else:
            reply = {"points": list(points)}
        return f"<think>{{hmm}}</think>```json\n{json.dumps(reply)}\n```"

    return answer


def quote(words, **more):
    return {"turn": 0, "quote": words, "kind": "self", **more}
