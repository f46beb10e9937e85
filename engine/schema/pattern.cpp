#include "engine/schema/pattern.hpp"

#include <fmt/core.h>

#include <charconv>

#include "engine/schema/pattern_syntax.hpp"

namespace perdure {
namespace {

// Respells what JavaScript and RE2 write differently.
class PatternTranslator {
 public:
  explicit PatternTranslator(std::string_view source) : rest_(source) {}

  std::string translate() && {
    while (!rest_.empty()) {
      if (rest_.starts_with('\\')) {
        escape();
      } else if (in_class_) {
        in_class_ = !rest_.starts_with(']');
        copy(class_member_length(rest_));
      } else if (!group_or_class() && !counts()) {
        copy(1);
      }
    }
    return std::move(out_);
  }

 private:
  void copy(std::size_t bytes) { replace(rest_.substr(0, bytes), rest_.substr(0, bytes)); }

  bool replace(std::string_view prefix, std::string_view with) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    out_ += with;
    return true;
  }

  bool group_or_class() {
    if (replace("[^]", "(?s:.)")) return true;
    in_class_ = replace("[]", "[\\]") || replace("[", "[");
    if (in_class_) return true;
    if (!rest_.starts_with("(?<") || rest_.starts_with("(?<=") || rest_.starts_with("(?<!")) return false;
    return replace("(?<", "(?P<");
  }

  // To RE2, {01} is plain text.
  bool counts() {
    const std::optional<PatternCounts> read = read_pattern_counts(rest_);
    if (!read) return false;
    const std::string most = read->most == PatternCounts::kUnbounded ? "" : std::to_string(read->most);
    const std::string_view written = rest_.substr(0, read->length);
    return replace(written, read->least == read->most ? fmt::format("{{{}}}", read->least)
                                                      : fmt::format("{{{},{}}}", read->least, most));
  }

  void escape() {
    constexpr std::string_view kSpaces = R"(\v\p{Z}\x{FEFF}\s)";
    if (replace("\\u{", "\\x{") || replace("\\x{", "\\x{")) return copy(rest_.find('}'));
    const bool respelled = replace("\\p{Script=", "\\p{") || replace("\\Z", "\\z") ||
                           replace("\\s", in_class_ ? std::string(kSpaces) : fmt::format("[{}]", kSpaces)) ||
                           (!in_class_ && replace("\\S", fmt::format("[^{}]", kSpaces))) || code_point();
    if (!respelled) copy(2);
  }

  std::optional<unsigned> code_unit_at(std::size_t offset) const {
    if (rest_.size() < offset + 6 || rest_.substr(offset, 2) != "\\u") return std::nullopt;
    const std::string_view digits = rest_.substr(offset + 2, 4);
    unsigned unit = 0;
    if (std::from_chars(digits.begin(), digits.end(), unit, 16).ptr != digits.end()) return std::nullopt;
    return unit;
  }

  bool code_point() {
    const std::optional<unsigned> first = code_unit_at(0);
    if (!first) return false;
    const unsigned second = code_unit_at(6).value_or(0);
    const bool pair = (*first & 0xFC00U) == 0xD800U && (second & 0xFC00U) == 0xDC00U;
    const unsigned point = pair ? 0x10000U + ((*first & 0x3FFU) << 10U) + (second & 0x3FFU) : *first;
    return replace(rest_.substr(0, pair ? 12 : 6), fmt::format("\\x{{{:X}}}", point));
  }

  std::string_view rest_;
  std::string out_;
  bool in_class_ = false;
};

}  // namespace

Result<SchemaPattern, std::string> SchemaPattern::compile(std::string_view source) {
  const std::string translated = PatternTranslator(source).translate();
  SchemaPattern pattern;
  pattern.source_ = source;
  if (auto regex = Regex::compile(translated)) {
    pattern.matcher_ = *std::move(regex);
  } else if (auto stepwise = LookaheadPattern::compile(translated)) {
    pattern.matcher_ = *std::move(stepwise);
  } else {
    return regex.error();
  }
  return pattern;
}

bool SchemaPattern::found_in(std::string_view text, WorkBudget& budget) const {
  constexpr std::size_t kStatesPerStep = 16;
  const auto* regex = std::get_if<Regex>(&matcher_);
  if (regex == nullptr) return std::get<LookaheadPattern>(matcher_).found_in(text, budget);
  return budget.spend(1 + text.size() * regex->states() / kStatesPerStep) && regex->found_in(text);
}

}  // namespace perdure
