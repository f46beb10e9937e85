#include "engine/dag/unsupported.hpp"

#include <algorithm>
#include <array>

namespace perdure {
namespace {

struct ReservedWord {
  DagPart part;
  std::string_view word;
  bool operator==(const ReservedWord&) const = default;
};

constexpr auto kReservedWords = std::to_array<ReservedWord>({
    {DagPart::kDag, "retention"},
    {DagPart::kDag, "notify"},
    {DagPart::kLimits, "tool_calls"},
    {DagPart::kLimits, "tokens"},
    {DagPart::kLimits, "cost"},
    {DagPart::kAgent, "output_schema"},
    {DagPart::kAgent, "guardrails"},
    {DagPart::kAgent, "stop_when"},
    {DagPart::kTool, "key"},
    {DagPart::kTool, "mcp"},
    {DagPart::kModel, "stream"},
    {DagPart::kModel, "max_concurrency"},
    {DagPart::kModel, "fallback"},
    {DagPart::kModel, "price"},
    {DagPart::kApi, "openai-responses"},
    {DagPart::kApi, "anthropic"},
    {DagPart::kExpression, "event"},
});

}  // namespace

bool is_unsupported(DagPart part, std::string_view word) {
  return std::ranges::find(kReservedWords, ReservedWord{part, word}) != kReservedWords.end();
}

}  // namespace perdure
