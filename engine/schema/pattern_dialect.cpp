#include "engine/schema/pattern_dialect.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <optional>

namespace perdure {
namespace {

struct PatternCounts {
  std::size_t least = 0;
  std::optional<std::size_t> most;
  std::size_t length = 0;  // Of their text.
};

std::optional<std::size_t> take_pattern_count(std::string_view& text) {
  // No text is this long, and RE2 takes a count with more digits for plain text.
  constexpr std::size_t kLargest = 99'999'999;
  std::size_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (end == text.begin()) return std::nullopt;
  text = {end, text.end()};
  return error == std::errc() ? std::min(count, kLargest) : kLargest;
}

// The {N}, {N,} or {N,M} that the text starts with. Any other brace stands for itself.
std::optional<PatternCounts> read_pattern_counts(std::string_view text) {
  if (!text.starts_with('{')) return std::nullopt;
  std::string_view rest = text.substr(1);
  const std::optional<std::size_t> least = take_pattern_count(rest);
  if (!least) return std::nullopt;
  PatternCounts counts{*least, least};
  if (rest.starts_with(',')) {
    rest.remove_prefix(1);
    counts.most = take_pattern_count(rest);
  }
  if (!rest.starts_with('}')) return std::nullopt;
  counts.length = text.size() - rest.size() + 1;
  return counts;
}

class PatternTranslator {
 public:
  PatternTranslator(std::string_view source, PatternDialect dialect) : rest_(source), dialect_(dialect) {}

  TranslatedPattern translate() && {
    while (!rest_.empty()) {
      if (rest_.starts_with('\\')) {
        escape();
      } else if (in_class_) {
        class_member();
      } else if (!open_class() && !open_group() && !counts() && !anchor() && !plain_brace()) {
        copy(1);
      }
    }
    return std::move(out_);
  }

 private:
  bool is_for_pcre2() const { return dialect_ == PatternDialect::kPcre2; }

  void copy(std::size_t bytes) { replace(rest_.substr(0, bytes), rest_.substr(0, bytes)); }
  std::string_view through(char last) const {
    return rest_.substr(0, std::min(rest_.find(last), rest_.size()) + 1);
  }

  bool replace(std::string_view prefix, std::string_view with) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    out_.text += with;
    return true;
  }

  bool open_class() {
    if (replace("[^]", "(?s:.)")) return true;
    in_class_ = replace("[]", "[\\]") || replace("[", "[");
    return in_class_;
  }

  void class_member() {
    constexpr std::string_view kLongestName = "[:^xdigit:]";
    const std::size_t name_end = rest_.substr(0, kLongestName.size()).find(":]", 2);
    if (rest_.starts_with("[:") && name_end != std::string_view::npos) {
      copy(name_end + 2);
      end_set();
      return;
    }
    in_class_ = !rest_.starts_with(']');
    // PCRE2 would take [:a:], [.a.] and [=a=] for POSIX's syntax.
    if (is_for_pcre2() && rest_.substr(0, 1).find_first_of(":.=") == 0) out_.text += '\\';
    copy(1);
  }

  // In [\w-.] the hyphen is plain, but PCRE2 refuses it.
  void end_set() {
    if (in_class_ && is_for_pcre2()) replace("-", "\\-");
  }

  bool open_group() {
    if (dialect_ == PatternDialect::kRe2SyntaxOnly && (replace("(?=", "(?:") || replace("(?!", "(?:")))
      return true;
    const bool is_lookbehind = rest_.starts_with("(?<=") || rest_.starts_with("(?<!");
    if (is_lookbehind || (!rest_.starts_with("(?<") && !rest_.starts_with("(?P<"))) return false;
    // Nothing refers to a name, and each engine has its own rules for them.
    return dialect_ == PatternDialect::kRe2 ? replace("(?<", "(?P<") : replace(through('>'), "(?:");
  }

  // PCRE2 lets an anchor be repeated only inside a group.
  bool anchor() {
    if (!is_for_pcre2() || in_class_) return false;
    for (const std::string_view written : {"^", "$", "\\b", "\\B", "\\A", "\\z"}) {
      if (rest_.starts_with(written)) return replace(written, fmt::format("(?:{})", written));
    }
    return false;
  }

  // They are written anew, since {01} is plain text to RE2.
  bool counts() {
    std::optional<PatternCounts> read = read_pattern_counts(rest_);
    if (!read) return false;
    const std::string_view written = rest_.substr(0, read->length);
    if (dialect_ == PatternDialect::kRe2SyntaxOnly && read->most.value_or(SIZE_MAX) >= read->least)
      return replace(written, "{1}");
    if (is_for_pcre2()) fit_to_pcre2(*read);
    return replace(written,
                   fmt::format("{{{},{}}}", read->least, read->most ? std::to_string(*read->most) : ""));
  }

  // From release 10.43 on, PCRE2 would take {,2} for a count.
  bool plain_brace() { return is_for_pcre2() && replace("{", "\\{"); }

  void fit_to_pcre2(PatternCounts& given) {
    constexpr std::size_t kLargestCount = 65'535;
    if (given.most > kLargestCount) {
      out_.longest_text = std::min(out_.longest_text, *given.most);
      given.most.reset();
    }
    if (given.least > kLargestCount) {
      out_.longest_text = std::min(out_.longest_text, kLargestCount - 1);
      given.least = kLargestCount;
    }
    out_.largest_minimum = std::max(out_.largest_minimum, given.least);
  }

  void escape() {
    constexpr std::string_view kSpaces = R"(\x0B\p{Z}\x{FEFF}\s)";
    if (replace("\\u{", "\\x{") || replace("\\x{", "\\x{")) return copy(through('}').size());
    const bool is_set = rest_.substr(1, 1).find_first_of("dDwWsSpP") == 0;
    const bool respelled = property() || anchor() || replace("\\Z", "\\z") || replace("\\v", "\\x0B") ||
                           replace("\\s", in_class_ ? std::string(kSpaces) : fmt::format("[{}]", kSpaces)) ||
                           (!in_class_ && replace("\\S", fmt::format("[^{}]", kSpaces))) || code_point();
    if (!respelled) copy(2);
    if (is_set) end_set();
  }

  bool property() {
    if (!rest_.starts_with("\\p") && !rest_.starts_with("\\P")) return false;
    const bool has_braces = rest_.substr(2).starts_with('{');
    if (!replace("\\p{Script=", is_for_pcre2() ? "\\p{sc=" : "\\p{")) copy(3);
    if (has_braces) copy(through('}').size());
    return true;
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
  PatternDialect dialect_;
  TranslatedPattern out_;
  bool in_class_ = false;
};

}  // namespace

TranslatedPattern translate_pattern(std::string_view source, PatternDialect dialect) {
  return PatternTranslator(source, dialect).translate();
}

}  // namespace perdure
