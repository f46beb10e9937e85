#include "tests/simulation/actions.hpp"
#include "tests/simulation/simulation.hpp"

namespace perdure {

std::vector<std::string> situations_missing_from(const Tallies& tallies) {
  std::vector<std::string> needed{
      // What runs.
      "a call: read",
      "a call: idempotent",
      "a call: once",
      "a once plain task",
      "a call of a for_each instance",
      "a listing of MCP tools",
      "an answer with parallel calls",
      "an inner agent's result",
      "a request to a fallback model",
      // What goes wrong.
      "a crash before a write",
      "a crash after a write",
      "a crash after a once call acted",
      "a failed write",
      "a write whose reply is lost",
      "a decision that overtook a commit",
      "a request left without a reply",
      "an answer lost in a crash",
      "a provider failure",
      "a call that timed out",
      "a call that was killed",
      "a call that lost its connection",
      "a call that could not be sent",
      "a call that gave an error",
      "a call that acted and gave an error",
      "a reply: status 303",
      "a reply: status 503",
      "a reply: status 503 with Retry-After",
      "a reply: JSON-RPC error -32603",
      "a reply: isError",
      "a reply: exit code 1",
      "a reply: exit code 199",
      "a 409 to a resend",
      // What the rules make of it.
      "a call resent that had not acted",
      "an idempotent call resent in doubt",
      "a left-over result reused",
      "a result reused from another run",
      "a call repeated with a permit",
      "a failed once task sent again by a person",
      "a key that a failed call had taken",
      "an equal call approved",
      "an equal call that its tool allows",
      "a duplicate told to the model",
      "a changed call approved after a failure",
      "a call corrected after an objection",
      "a call behind an effect",
      "a call not run after another",
      "a call not run after its caller's",
      "a result after an earlier call's error",
      "a parallel call after an error",
      "a call approved because its tool asks for one",
      "a call approved because an earlier call is left over",
      "a call approved because an earlier call has its key",
      "a call with edited arguments",
      "a rejection told to the model",
      "an input approved past a guardrail",
      "an output approved past a guardrail",
      "an answer asked for again after a change of its request",
      "an answer asked for again after a fault of the model",
      "an answer asked for again after a success was cleared",
      "an answer asked for again after a clear from a step",
      "an answer asked for again after its request for approval was withdrawn",
      "an interrupt closed as ran",
      "an interrupt closed as not_ran",
      "an interrupt closed as expired",
      "an orderly stop completed",
      "accepted: cancel",
      "accepted: mark",
      "accepted: resume",
      "refused: approve",
      "a run ended as success",
      "a run ended as failed",
      "a run ended as cancelled",
  };
  for (const PeoplesAction& action : peoples_actions())
    needed.push_back(fmt::format("people: {}", action.name));
  std::erase_if(needed, [&](const std::string& situation) { return tallies.contains(situation); });
  return needed;
}

}  // namespace perdure
