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
    {DagPart::kAgent, "output_schema"},
    {DagPart::kTool, "mcp"},
    {DagPart::kModel, "stream"},
    {DagPart::kModel, "max_concurrency"},
    {DagPart::kModel, "fallback"},
    {DagPart::kApi, "openai-responses"},
    {DagPart::kApi, "anthropic"},
});

}  // namespace

bool is_unsupported(DagPart part, std::string_view word) {
  return std::ranges::find(kReservedWords, ReservedWord{part, word}) != kReservedWords.end();
}

}  // namespace perdure
