"""One invocation of an agent, to its end through any interrupts."""

from typing import Any

from strands.agent import AgentResult
from strands.types.exceptions import MaxTokensReachedException, StructuredOutputException

from perdure._errors import InvalidAnswerError
from perdure._steps import report_fault
from perdure._stopping import Halt, framework_run, setting
from perdure.strands._scope import Scope, scope, text_in


async def invoke(own: Scope, prompt: Any, options: dict[str, Any]) -> AgentResult:
    async with framework_run():
        try:
            own.instrument(own.agent)
        except ValueError as refusal:
            raise Halt(refusal) from None
        while True:
            try:
                with setting(scope, own):
                    result: AgentResult = await own.agent.invoke_async(prompt, **options)
                # A hook may have given another text in the answer's place.
                if (flaw := own.conversation.flaw) and text_in(result.message) == own.text:
                    raise InvalidAnswerError(f"{own.agent.name}: {flaw}")
            except (InvalidAnswerError, MaxTokensReachedException, StructuredOutputException) as error:
                is_cut = isinstance(error, MaxTokensReachedException)
                kind = "ModelTruncatedError" if is_cut else "InvalidOutputError"
                await report_fault(kind, error, retryable=True, answer=own.conversation.answer)
                raise
            if result.stop_reason != "interrupt":
                return result
            # These belong to no one call, as those of BeforeToolsEvent do.
            prompt = [
                {"interruptResponse": {"interruptId": each.id, "response": await own.response_to(each)}}
                for each in {each.id: each for each in result.interrupts or ()}.values()
            ]
