"""The model APIs: each turns a request into a `Seen`, and the script's step into stream events."""

import json
import re
import time
from typing import Any
from uuid import uuid4

from .scripts import Mcp, Player, Refuse, Say, Seen, Shell, Step, Tool, UsageLimit

Json = dict[str, Any]

# What every reply uses. Input includes the cached tokens, and output the reasoning.
INPUT, CACHED, OUTPUT, REASONING = 100, 40, 10, 3


# Each provider's status, kind of error and words.
ANTHROPIC_ERRORS = {
    "login": (401, "authentication_error", "OAuth token has expired."),
    "overloaded": (529, "overloaded_error", "Overloaded"),
    "cap": (400, "invalid_request_error", "You have reached your specified API usage limits."),
    "too_long": (400, "invalid_request_error", "prompt is too long: 250000 tokens > 200000 maximum"),
}
OPENAI_ERRORS = {
    "login": (401, "invalid_api_key", "Incorrect API key provided."),
    "overloaded": (503, "server_is_overloaded", "The server is overloaded."),
    "cap": (400, "billing_hard_limit_reached", "Billing hard limit has been reached."),
    "too_long": (400, "context_length_exceeded", "Your input exceeds the context window of this model."),
}
GOOGLE_ERRORS = {
    "login": (400, "INVALID_ARGUMENT", "API key expired. Please renew the API key."),
    "overloaded": (503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
    "cap": (429, "RESOURCE_EXHAUSTED", "Your project has exceeded its monthly spending cap."),
    "too_long": (
        400,
        "INVALID_ARGUMENT",
        "The input token count exceeds the maximum number of tokens allowed.",
    ),
}


class ProviderError(Exception):
    """Answers the request with an HTTP error."""

    def __init__(self, body: Json, headers: dict[str, object] | None = None, status: int = 429) -> None:
        self.body, self.headers, self.status = body, headers or {}, status


def _text(content: Any) -> str:
    """Flatten a string, a content block or a list of blocks."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    if isinstance(content, dict):
        return _text(content.get("text") or content.get("content") or content.get("output"))
    return content or ""


def _since_last_answer(items: list[Json]) -> list[Json]:
    """Each request repeats the whole conversation; only what follows the model's own last item is new."""
    for index in reversed(range(len(items))):
        if items[index].get("role") == "assistant" or items[index].get("type", "").endswith("_call"):
            return items[index + 1 :]
    return items


class Responses:
    """The OpenAI Responses API, with the tools that Codex offers."""

    path = "/v1/responses"

    def __init__(self, player: Player) -> None:
        self._player = player
        self._pending: list[Json] = []

    def respond(self, body: Json) -> list[Json]:
        self._pending += _since_last_answer(body["input"])
        outputs = [_text(item) for item in self._pending if item.get("type", "").endswith("_call_output")]
        # Only the header is Codex's own: the command could print the same words.
        header = outputs[-1].partition("\nOutput:")[0] if outputs else ""
        if running := re.search(r"^Process running with session ID (\d+)", header, re.MULTILINE):
            # Codex hands a slow command back unfinished. Poll as a model would, so that no script must.
            return self._stream(self._call("write_stdin", {"session_id": int(running[1])}))
        exit_code = self._exit_code(outputs[-1]) if outputs else None
        seen = Seen(_text(self._pending), "\n".join(outputs), exit_code, body)
        self._pending = []
        return self._stream(self._item(self._player.answer(seen)))

    def _exit_code(self, output: str) -> int | None:
        exited = re.search(r"^Process exited with code (-?\d+)", output, re.MULTILINE)
        return int(exited[1]) if exited else None

    def _item(self, step: Step) -> Json:
        match step:
            case Shell(command):
                # A login shell would read the machine's profile, which may replace PATH.
                return self._call("exec_command", {"cmd": command, "login": False})
            case Mcp(server, tool, arguments):
                return self._call(tool, arguments) | {"namespace": f"mcp__{server}"}
            case Say(text):
                content = [{"type": "output_text", "text": text}]
                return {"type": "message", "role": "assistant", "content": content}
            case UsageLimit(resets_at):
                error = {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": resets_at}
                raise ProviderError({"error": error})
            case Refuse(why):
                status, code, message = OPENAI_ERRORS[why]
                raise ProviderError({"error": {"code": code, "message": message}}, status=status)
        raise TypeError(f"not a step: {step!r}")

    @staticmethod
    def _call(name: str, arguments: Json) -> Json:
        call_id = f"call_{uuid4().hex}"
        return {"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(arguments)}

    @staticmethod
    def _stream(item: Json) -> list[Json]:
        response = {"id": f"resp_{uuid4().hex}"}
        usage = {
            "input_tokens": INPUT,
            "input_tokens_details": {"cached_tokens": CACHED},
            "output_tokens": OUTPUT,
            "output_tokens_details": {"reasoning_tokens": REASONING},
            "total_tokens": INPUT + OUTPUT,
        }
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": response | {"usage": usage}},
        ]


class CodeModeResponses(Responses):
    """Codex's default model has no direct tools: it calls them from JavaScript, through `exec`."""

    # The pragma keeps the cell from yielding before the command has ended.
    PRAGMA = '// @exec: {"yield_time_ms": 600000}\n'
    SHELL = """
        let result = await tools.exec_command(%s), output = result.output;
        while (result.exit_code == null) {
            result = await tools.write_stdin({session_id: result.session_id});
            output += result.output;
        }
        text(`${output}\\nexit_code=${result.exit_code}`);
    """

    def _exit_code(self, output: str) -> int | None:
        exited = re.search(r"^exit_code=(-?\d+)\Z", output, re.MULTILINE)
        return int(exited[1]) if exited else None

    def _item(self, step: Step) -> Json:
        call = super()._item(step)
        match step:
            case Shell():
                source = self.SHELL % call["arguments"]
            case Mcp(server, tool):
                source = f"text(await tools.mcp__{server}__{tool}({call['arguments']}));"
            case _:
                return call
        return {
            "type": "custom_tool_call",
            "call_id": call["call_id"],
            "name": "exec",
            "input": self.PRAGMA + source,
        }


class Messages:
    """The Anthropic Messages API, with the tools that Claude Code offers."""

    path = "/v1/messages"
    shell_tool, mcp_tool = "Bash", "mcp__{}__{}"

    def __init__(self, player: Player) -> None:
        self._player = player
        self._last: Step | None = None

    def respond(self, body: Json) -> list[Json]:
        if not body.get("tools"):
            # A side request, such as for a title, is no turn of the conversation.
            return self._stream(self._last if self._last == Refuse("too_long") else Say("ok"), body["model"])
        new = _since_last_answer(body["messages"])
        blocks = [block for item in new if isinstance(item["content"], list) for block in item["content"]]
        results = [block for block in blocks if block["type"] == "tool_result"]
        seen = Seen(_text(new), _text(results), self._exit_code(results), body)
        self._last = self._player.answer(seen)
        return self._stream(self._last, body["model"])

    def _exit_code(self, results: list[Json]) -> int | None:
        if not (isinstance(self._last, Shell) and results):
            return None
        if not results[0].get("is_error"):
            return 0
        code = re.match(r"Exit code (\d+)", _text(results[0]))
        return int(code[1]) if code else None

    @staticmethod
    def _tool_use(name: str, arguments: Json) -> tuple[Json, Json]:
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": name, "input": {}}
        return block, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}

    def _stream(self, step: Step, model: str) -> list[Json]:
        match step:
            case Shell(command):
                block, delta = self._tool_use(self.shell_tool, {"command": command, "description": "Run"})
            case Mcp(server, tool, arguments):
                block, delta = self._tool_use(self.mcp_tool.format(server, tool), arguments)
            case Say(text):
                block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
            case UsageLimit(resets_at):
                error = {"type": "rate_limit_error", "message": "This request would exceed your rate limit."}
                headers = {
                    "retry-after": resets_at - int(time.time()),
                    "anthropic-ratelimit-unified-status": "rejected",
                    "anthropic-ratelimit-unified-reset": resets_at,
                    "anthropic-ratelimit-unified-representative-claim": "five_hour",
                }
                raise ProviderError({"type": "error", "error": error}, headers)
            case Refuse(why):
                status, kind, message = ANTHROPIC_ERRORS[why]
                error = {"type": "error", "error": {"type": kind, "message": message}}
                raise ProviderError(error, {"retry-after-ms": 1}, status)
            case Tool(name, arguments):
                block, delta = self._tool_use(name, arguments)
            case _:
                raise TypeError(f"not a step: {step!r}")
        usage = {"input_tokens": INPUT - CACHED, "cache_read_input_tokens": CACHED, "output_tokens": OUTPUT}
        message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": model}
        stop_reason = "end_turn" if isinstance(step, Say) else "tool_use"
        return [
            {"type": "message_start", "message": message | {"content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage},
            {"type": "message_stop"},
        ]


class OpenCodeMessages(Messages):
    """The same API, with OpenCode's names for tools. It does not show exit codes."""

    shell_tool, mcp_tool = "bash", "{}_{}"

    def _exit_code(self, results: list[Json]) -> None:
        return None


class GenerateContent:
    """The Gemini API, with the tools that Gemini CLI offers."""

    model = "gemini-2.5-pro"
    path = f"/v1beta/models/{model}:streamGenerateContent"

    def __init__(self, player: Player) -> None:
        self._player = player

    def respond(self, body: Json) -> list[Json]:
        turns = [turn | {"role": turn["role"].replace("model", "assistant")} for turn in body["contents"]]
        parts = [part for turn in _since_last_answer(turns) for part in turn["parts"]]
        output = _text([part["functionResponse"]["response"] for part in parts if "functionResponse" in part])
        part: Json
        match self._player.answer(Seen(f"{_text(parts)}\n{output}", output, None, body)):
            case Shell(command):
                part = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
            case Mcp(server, tool, arguments):
                part = {"functionCall": {"name": f"mcp_{server}_{tool}", "args": arguments}}
            case Say(text):
                part = {"text": text}
            case UsageLimit():
                violation = {"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}
                details = [
                    {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [violation]}
                ]
                error = {"code": 429, "message": "You exceeded your quota.", "status": "RESOURCE_EXHAUSTED"}
                raise ProviderError({"error": error | {"details": details}})
            case Refuse(why):
                status, kind, message = GOOGLE_ERRORS[why]
                raise ProviderError(
                    {"error": {"code": status, "message": message, "status": kind}}, status=status
                )
        usage = {
            "promptTokenCount": INPUT,
            "cachedContentTokenCount": CACHED,
            "candidatesTokenCount": OUTPUT - REASONING,
            "thoughtsTokenCount": REASONING,
            "totalTokenCount": INPUT + OUTPUT,
        }
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        return [{"candidates": [candidate], "usageMetadata": usage}]


Dialect = Responses | Messages | GenerateContent
