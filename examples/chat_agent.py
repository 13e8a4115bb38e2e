"""A language model at any OpenAI-style chat endpoint, as an agent. From this folder:

spades eval chat_agent:Chat,url=http://127.0.0.1:8080/v1,model=NAME greedy --episode hand --on-illegal random
"""

import os
import re

import openai

from spades_env.errors import WRONG_ANSWERS, InputError, UnclearReply
from spades_env.text import parse_reply, prompt

TRANSIENT_ERRORS = (openai.APITimeoutError, openai.RateLimitError, openai.InternalServerError)


class Chat:
    """Prompts a chat model for each decision, and asks again after an unclear or illegal reply.

    `retries` limits both that and the client's repeats of a failed request.
    """

    skip_forced = True

    def __init__(self, url, model, max_tokens=1024, temperature=0.0, timeout=120.0, retries=2):
        key = os.environ.get("OPENAI_API_KEY") or "none"  # not an argument, as results files store those
        self.client = openai.AsyncOpenAI(base_url=url, api_key=key, timeout=timeout, max_retries=retries)
        self.options = {"model": str(model), "max_completion_tokens": max_tokens, "temperature": temperature}
        self.retries = retries

    async def act(self, view):
        """Return the model's move. After the last retry, its error is raised for the arena to handle."""
        messages = [{"role": "user", "content": prompt(view)}]
        for _ in range(self.retries):
            reply = await self.ask(messages, view)
            try:
                return parse_reply(view, reply)
            except WRONG_ANSWERS as error:
                messages += [{"role": "assistant", "content": reply}, {"role": "user", "content": str(error)}]
        return parse_reply(view, await self.ask(messages, view))

    async def ask(self, messages, view):
        """Send the conversation so far, and return the text of the reply."""
        chat, seed = self.client.chat.completions, view.seed % 2**31
        try:
            answer = await chat.create(messages=messages, seed=seed, **self.options)
        except TRANSIENT_ERRORS as error:  # `--on-illegal` decides what follows
            raise UnclearReply(f"The endpoint gave no reply: {error}") from error
        except openai.APIError as error:  # a wrong address, key or model: every move would be random
            raise InputError(f"{self.client.base_url} can't be used: {error}") from error
        if not isinstance(getattr(answer, "choices", None), list):
            raise InputError(f"{self.client.base_url} is no chat endpoint: it answered {answer!r:.80}.")
        if not answer.choices:
            return ""
        text = answer.choices[0].message.content or ""
        if answer.choices[0].finish_reason == "length":  # a number in unfinished reasoning is no bid
            text = "".join(re.findall(r"(?im)^\W*move\W*:.*\n", text)[-1:])
        return text

    async def close(self):
        await self.client.close()
