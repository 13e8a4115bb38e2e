"""A language model at any OpenAI-style chat endpoint, as an agent. From this folder:

spades eval chat_agent:Chat,url=http://127.0.0.1:8080/v1,model=NAME greedy --episode hand --on-illegal random
"""

import os

import openai

from spades_env.errors import WRONG_ANSWERS, InputError, UnclearReply
from spades_env.text import parse_reply, prompt

MAX_FAILURES = 10  # decisions in a row without any answer, after which the endpoint counts as down


def may_pass(error):
    """Whether a request that failed might succeed later. The client has already repeated it."""
    if not isinstance(error, openai.APIStatusError):
        return isinstance(error, openai.APITimeoutError)
    out_of_credit = "insufficient_quota" in (error.code, error.type)
    return not out_of_credit and (error.status_code in (408, 409, 429) or error.status_code >= 500)


class Chat:
    """Prompts a chat model for each decision, and asks again after an unclear or illegal reply.

    `retries` limits both that and the client's repeats of a failed request.
    """

    skip_forced = True

    def __init__(self, url, model, max_tokens=1024, temperature=0.0, timeout=120.0, retries=2):
        key = os.environ.get("OPENAI_API_KEY") or "none"  # not an argument, as results files store those
        self.client = openai.AsyncOpenAI(base_url=url, api_key=key, timeout=timeout, max_retries=retries)
        self.options = {"model": str(model), "max_completion_tokens": max_tokens, "temperature": temperature}
        self.retries, self.failures = retries, 0

    async def act(self, view):
        """Return the model's move. After the last retry, its error is raised for the arena to handle."""
        messages = [{"role": "user", "content": prompt(view)}]
        for retries_left in range(self.retries, -1, -1):
            reply, is_whole = await self.ask(messages, view)
            try:
                if not is_whole:  # a move in unfinished reasoning is no choice
                    raise UnclearReply('The reply was cut off. Be brief, and end with "Move: <your move>".')
                return parse_reply(view, reply)
            except WRONG_ANSWERS as error:
                if not retries_left:
                    raise
                messages += [{"role": "assistant", "content": reply}, {"role": "user", "content": str(error)}]

    async def ask(self, messages, view):
        """Send the conversation so far. Return the text of the reply, and whether the model finished it."""
        chat, seed = self.client.chat.completions, view.seed % 2**31
        try:
            answer = await chat.create(messages=messages, seed=seed, **self.options)
        except openai.APIError as error:
            self.failures += 1
            if may_pass(error) and self.failures < MAX_FAILURES:  # `--on-illegal` decides what follows
                raise UnclearReply(f"The endpoint gave no reply: {error}") from error
            # A wrong address, key or model, or no credit: every move would be random.
            code = f" ({error.code})" if error.code else ""
            raise InputError(f"{self.client.base_url} can't be used: {error}{code}") from error
        self.failures = 0
        if not isinstance(getattr(answer, "choices", None), list):
            raise InputError(f"{self.client.base_url} is no chat endpoint: it answered {answer!r:.80}.")
        if not answer.choices:
            return "", True
        choice = answer.choices[0]
        content = getattr(choice.message, "content", None) or ""
        if isinstance(content, list):  # parts, of which some may be reasoning
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        return content, choice.finish_reason not in ("length", "model_length", "content_filter", "error")

    async def close(self):
        await self.client.close()
