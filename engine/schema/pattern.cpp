#include "engine/schema/pattern.hpp"

#include "engine/schema/pattern_dialect.hpp"

namespace perdure {

Result<SchemaPattern, std::string> SchemaPattern::compile(std::string_view source) {
  SchemaPattern pattern;
  pattern.source_ = source;
  if (auto regex = Regex::compile(translate_pattern(source, PatternDialect::kRe2).text)) {
    pattern.matcher_ = *std::move(regex);
    return pattern;
  }
  // PCRE2 would take much that JavaScript reads differently, or not at all.
  const auto syntax = Regex::compile(translate_pattern(source, PatternDialect::kRe2SyntaxOnly).text);
  if (!syntax) return syntax.error();
  pattern.matcher_ = BacktrackingPattern(translate_pattern(source, PatternDialect::kPcre2));
  return pattern;
}

bool SchemaPattern::found_in(std::string_view text, WorkBudget& budget) const {
  constexpr std::size_t kStatesPerStep = 16;
  const auto* regex = std::get_if<Regex>(&matcher_);
  if (regex == nullptr) return std::get<BacktrackingPattern>(matcher_).found_in(text, budget);
  return budget.spend(1 + text.size() * regex->states() / kStatesPerStep) && regex->found_in(text);
}

}  // namespace perdure
