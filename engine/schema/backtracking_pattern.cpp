#include "engine/schema/backtracking_pattern.hpp"

// PCRE2 unrolls a counted group, and its 8-bit library has room for only 64 KiB of the result.
#define PCRE2_CODE_UNIT_WIDTH 32
#include <pcre2.h>
#include <utf8.h>

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <vector>

#include "engine/base/limits.hpp"
#include "engine/base/text.hpp"

namespace perdure {
namespace {

constexpr std::size_t kLargestPcre2Program = 16 * Limits::kMiB;
constexpr std::uint32_t kPcre2HeapKibibytes = 64 * 1024;

template <class T>
using Pcre2Owner = std::unique_ptr<T, void (*)(T*)>;

// With a 0 at the end, so that an empty text has an address too.
std::vector<std::uint32_t> code_points_of(std::string_view text) {
  const std::string valid = repair_utf8(std::string(text));
  std::vector<std::uint32_t> points;
  utf8::unchecked::utf8to32(valid.begin(), valid.end(), std::back_inserter(points));
  points.push_back(0);
  return points;
}

// PCRE2's match limit starts anew at each position of the text, and counts a run such as .* as one step. So
// the work is also counted here, from a callout before each item of the pattern.
struct Pcre2Meter {
  WorkBudget& budget;
  std::size_t cost_of_a_step;
  std::size_t position = 0;

  static int charge(pcre2_callout_block* block, void* self) {
    constexpr std::size_t kCharactersPerStep = 4;
    auto& meter = *static_cast<Pcre2Meter*>(self);
    const std::size_t run = block->current_position - std::min(block->current_position, meter.position);
    meter.position = block->current_position;
    return meter.budget.spend(meter.cost_of_a_step + run / kCharactersPerStep) ? 0 : PCRE2_ERROR_CALLOUT;
  }
};

}  // namespace

BacktrackingPattern::BacktrackingPattern(const TranslatedPattern& pattern)
    // A run that falls short of its minimum ends with no callout, so each step pays for a part of one.
    : longest_text_(pattern.longest_text), cost_of_a_step_(1 + pattern.largest_minimum / 256) {
  const Pcre2Owner<pcre2_general_context> memory(
      pcre2_general_context_create(
          [](std::size_t size, void*) { return size <= kLargestPcre2Program ? std::malloc(size) : nullptr; },
          [](void* block, void*) { std::free(block); }, nullptr),
      pcre2_general_context_free);
  const Pcre2Owner<pcre2_compile_context> context(pcre2_compile_context_create(memory.get()),
                                                  pcre2_compile_context_free);
  pcre2_set_newline(context.get(), PCRE2_NEWLINE_LF);
  pcre2_set_compile_extra_options(context.get(), PCRE2_EXTRA_ALLOW_SURROGATE_ESCAPES);
  // Without the shortcuts at the start, the work that is counted is the same in every release of PCRE2.
  constexpr std::uint32_t kOptions =
      PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_NO_AUTO_CAPTURE | PCRE2_AUTO_CALLOUT | PCRE2_NO_START_OPTIMIZE;
  const std::vector<std::uint32_t> source = code_points_of(pattern.text);
  int error = 0;
  std::size_t offset = 0;
  program_ = std::shared_ptr<pcre2_code>(
      pcre2_compile(source.data(), source.size() - 1, kOptions, &error, &offset, context.get()),
      pcre2_code_free);
}

bool BacktrackingPattern::found_in(std::string_view text, WorkBudget& budget) const {
  if (!budget.spend(1 + text.size())) return false;
  const std::vector<std::uint32_t> subject = code_points_of(text);
  int outcome = PCRE2_ERROR_MATCHLIMIT;
  if (program_ && subject.size() - 1 <= longest_text_) {
    const Pcre2Owner<pcre2_match_context> limits(pcre2_match_context_create(nullptr),
                                                 pcre2_match_context_free);
    const Pcre2Owner<pcre2_match_data> match(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
    Pcre2Meter meter{budget, cost_of_a_step_};
    pcre2_set_callout(limits.get(), Pcre2Meter::charge, &meter);
    pcre2_set_match_limit(limits.get(),
                          static_cast<std::uint32_t>(std::min<std::size_t>(budget.left(), UINT32_MAX)));
    pcre2_set_heap_limit(limits.get(), kPcre2HeapKibibytes);
    outcome = pcre2_match(static_cast<const pcre2_code*>(program_.get()), subject.data(), subject.size() - 1,
                          0, PCRE2_NO_UTF_CHECK, match.get(), limits.get());
  }
  if (outcome < 0 && outcome != PCRE2_ERROR_NOMATCH) budget.exhaust();
  return outcome >= 0;
}

}  // namespace perdure
