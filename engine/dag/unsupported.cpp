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
});

}  // namespace

bool is_unsupported(DagPart part, std::string_view word) {
  return std::ranges::find(kReservedWords, ReservedWord{part, word}) != kReservedWords.end();
}

}  // namespace perdure
