"""A language model behind an OpenAI-compatible server."""

import os
import re
import time
from threading import Event, Lock
from typing import Any
from urllib.parse import urlsplit

from bemps_core.errors import UserError, printable

KEY = "BEMPS_LLM_KEY"
"""Not OPENAI_API_KEY, which would send one company's key to whatever address is named."""

_RETRIES, _TIMEOUT_SECONDS, _MOST_TOKENS = 6, 300, 1000
_OF_THE_ROW = (400, 413, 422)
_FIXES = {
    401: f"Put its key in the variable {KEY}.",
    403: f"Check the key in {KEY}, and that it may use this model.",
    404: "Check --llm, and --url, which often ends in /v1.",
    429: "Wait, or pass --per-minute.",
}


class Declined(UserError):
    """There is no answer for this row, though there may be for others."""


class Stopped(BaseException):
    """A request was not sent. The client would try again after any ordinary exception."""


def checked_address(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        is_address = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_address = False
    if not is_address:
        raise UserError("--url needs a whole address, such as http://localhost:8000/v1.")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise UserError(f"--url cannot hold a password or a query. Put the key in the variable {KEY}.")
    return parts.geturl().rstrip("/").removesuffix("/chat/completions")


class LanguageModel:
    """Several threads can ask at once. The client waits and tries again, for as long as the server says."""

    def __init__(self, url: str, name: str, key: str | None, per_minute: float | None) -> None:
        import openai

        self._url, self._name, self._key = url, name, (os.environ.get(KEY, "") if key is None else key).strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UserError("The key has a line break or another character that no key has. Copy it again.")
        self._gap, self._next, self._turn = 60 / per_minute if per_minute else 0.0, 0.0, Lock()
        self._options: dict[str, Any] = {"temperature": 0, "max_tokens": _MOST_TOKENS}
        self.stopped = Event()
        """Once it is set, nothing more is sent."""
        # A redirect would take the rows to another address than the one that the user was told of.
        hooks: dict[str, Any] = {"request": [self._wait_for_turn], "response": [self._heed]}
        client = openai.DefaultHttpxClient(follow_redirects=False, event_hooks=hooks)
        self._client = openai.OpenAI(
            base_url=url,
            api_key=self._key or "none",
            max_retries=_RETRIES,
            timeout=_TIMEOUT_SECONDS,
            default_headers=dict.fromkeys(["OpenAI-Organization", "OpenAI-Project"], openai.omit),  # type: ignore[arg-type]
            http_client=client,
        )

    def answer(self, messages: list[Any]) -> str:
        import openai

        options = dict(self._options)
        try:
            completion = self._client.chat.completions.create(model=self._name, messages=messages, **options)
            content, is_cut = completion.choices[0].message.content, completion.choices[0].finish_reason == "length"
        except openai.APIStatusError as error:
            if error.status_code == 400 and error.param in options:  # Models that reason refuse both.
                self._options.pop(error.param or "", None)
                return self.answer(messages)
            cause = f"{self._url} answered {error.status_code} ({self._without_key(error.response.text)})."
            if error.status_code in _OF_THE_ROW:
                raise Declined(cause) from None
            raise UserError(f"{cause} {_FIXES.get(error.status_code, 'Check the address and the server.')}") from None
        except openai.APIConnectionError:
            raise UserError(f"{self._url} does not answer. Check the address, and that the server runs.") from None
        except (openai.APIError, AttributeError, LookupError, TypeError, ValueError):
            raise Declined(f"{self._url} does not answer as an OpenAI-compatible server does.") from None
        if is_cut and not content:
            raise Declined(f'"{self._name}" used all of its {_MOST_TOKENS:,} tokens on thinking. Try another --llm.')
        return content if isinstance(content, str) else ""

    def close(self) -> None:
        self._client.close()

    def _without_key(self, message: str) -> str:
        """A server may quote the key that it refuses, with the backslashes of JSON in it."""
        said = printable(re.sub(r"\\?".join(map(re.escape, self._key)) or "(?!)", "the key", message))
        return " ".join(said.split())[:200] or "with no reason"

    def _wait_for_turn(self, request: object) -> None:
        with self._turn:
            while (wait := self._next - time.monotonic()) > 0 and not self.stopped.wait(wait):
                pass
            if self.stopped.is_set():
                raise Stopped
            self._next = time.monotonic() + self._gap

    def _heed(self, response: Any) -> None:
        """When one request is told to wait, so do the others."""
        if response.status_code == 429:
            after = response.headers.get("retry-after", "")
            self._next = max(self._next, time.monotonic() + (int(after) if after.isdecimal() else 1))
