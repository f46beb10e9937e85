#include "engine/schema/lookahead.hpp"

#include <algorithm>
#include <cstdint>
#include <set>
#include <vector>

#include "engine/base/limits.hpp"
#include "engine/expression/regex.hpp"
#include "engine/schema/pattern_syntax.hpp"

namespace perdure {

struct LookaheadPattern::Term {
  enum class Kind : std::uint8_t { kAtom, kGroup, kAhead, kNotAhead };

  Kind kind = Kind::kGroup;
  Regex atom;  // One character or anchor.
  std::vector<std::vector<Term>> alternatives;
  std::size_t least = 1;
  std::size_t most = 1;
};

namespace {

using PatternTerm = LookaheadPattern::Term;

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

class PatternTermReader {
 public:
  explicit PatternTermReader(std::string_view pattern) : rest_(pattern) {}

  bool read_whole(PatternTerm& root) { return read_alternatives(root, 0) && rest_.empty(); }

 private:
  bool take(std::string_view prefix) {
    const bool next = rest_.starts_with(prefix);
    if (next) rest_.remove_prefix(prefix.size());
    return next;
  }

  bool read_alternatives(PatternTerm& group, std::size_t depth) {
    if (depth > Limits::kNesting) return false;
    do {
      std::vector<PatternTerm>& sequence = group.alternatives.emplace_back();
      while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')') {
        PatternTerm& term = sequence.emplace_back();
        if (!(take("(") ? read_group(term, depth + 1) : read_atom(term)) || !read_counts(term)) return false;
      }
    } while (take("|"));
    return true;
  }

  bool read_group(PatternTerm& group, std::size_t depth) {
    if (take("?=")) {
      group.kind = PatternTerm::Kind::kAhead;
    } else if (take("?!")) {
      group.kind = PatternTerm::Kind::kNotAhead;
    } else if (take("?P<")) {
      rest_.remove_prefix(length_through('>'));
    } else {
      take("?:");
    }
    return read_alternatives(group, depth) && take(")");
  }

  std::size_t length_through(char last) const { return std::min(rest_.find(last), rest_.size() - 1) + 1; }

  std::size_t atom_length() const {
    std::size_t length = 1;
    if (rest_[0] == '[') {
      while (length < rest_.size() && rest_[length] != ']')
        length += class_member_length(rest_.substr(length));
      return length + 1;
    }
    if (rest_[0] == '\\') {
      if (rest_.substr(1, 1).find_first_of("pPx") != 0) {
        const std::string_view octal = rest_.substr(1, 3);
        return 1 + std::max<std::size_t>(1, std::min(octal.find_first_not_of("01234567"), octal.size()));
      }
      if (rest_.substr(2).starts_with('{')) return length_through('}');
      return rest_[1] == 'x' ? 4 : 3;
    }
    while (length < rest_.size() && continues_character(rest_[length])) ++length;
    return length;
  }

  bool read_atom(PatternTerm& term) {
    const std::string_view source = rest_.substr(0, atom_length());
    auto regex = Regex::compile(source);
    // The two escapes are no single character, and counts here would have nothing to repeat.
    if (!regex || source == "\\Q" || source == "\\C" || read_pattern_counts(rest_)) return false;
    term.kind = PatternTerm::Kind::kAtom;
    term.atom = *std::move(regex);
    return take(source);
  }

  bool read_counts(PatternTerm& term) {
    if (const std::optional<PatternCounts> counts = read_pattern_counts(rest_)) {
      if (counts->most < counts->least) return false;
      term.least = counts->least;
      term.most = counts->most;
      rest_.remove_prefix(counts->length);
    } else if (rest_.substr(0, 1).find_first_of("*+?") == 0) {
      term.least = rest_[0] == '+' ? 1 : 0;
      term.most = rest_[0] == '?' ? 1 : PatternCounts::kUnbounded;
      rest_.remove_prefix(1);
    }
    take("?");  // Laziness changes which match is found, not whether there is one.
    return true;
  }

  std::string_view rest_;
};

class PatternTermMatcher {
 public:
  using Offsets = std::set<std::size_t>;

  PatternTermMatcher(std::string_view text, WorkBudget& budget) : text_(text), budget_(budget) {}

  // Where the term can end if it starts at any of the offsets.
  Offsets after(const PatternTerm& term, Offsets offsets) {
    std::size_t count = 0;
    for (; count < term.least && !offsets.empty(); ++count) offsets = after_once(term, offsets);
    if (count == term.most) return offsets;
    Offsets reached = offsets;
    for (; count < term.most && !offsets.empty(); ++count) {
      offsets = after_once(term, offsets);
      std::erase_if(offsets, [&](std::size_t offset) { return !reached.insert(offset).second; });
    }
    return reached;
  }

 private:
  static constexpr std::size_t kStepsPerOffset = 8;

  Offsets after_any_alternative(const PatternTerm& group, const Offsets& offsets) {
    Offsets ends;
    for (const std::vector<PatternTerm>& sequence : group.alternatives) {
      if (!budget_.spend(offsets.size() + sequence.size())) return {};
      Offsets reached = offsets;
      for (const PatternTerm& term : sequence) reached = after(term, std::move(reached));
      ends.merge(reached);
    }
    return ends;
  }

  Offsets after_once(const PatternTerm& term, const Offsets& offsets) {
    if (!budget_.spend(kStepsPerOffset * offsets.size())) return {};
    if (term.kind == PatternTerm::Kind::kGroup) return after_any_alternative(term, offsets);
    Offsets ends;
    for (const std::size_t offset : offsets) {
      if (term.kind == PatternTerm::Kind::kAtom) {
        if (const auto end = term.atom.match_at(text_, offset)) ends.insert(*end);
      } else if (after_any_alternative(term, {offset}).empty() ==
                 (term.kind == PatternTerm::Kind::kNotAhead)) {
        ends.insert(offset);
      }
    }
    return ends;
  }

  std::string_view text_;
  WorkBudget& budget_;
};

}  // namespace

std::optional<LookaheadPattern> LookaheadPattern::compile(std::string_view pattern) {
  constexpr std::size_t kLongestPattern = 4096;  // Each character becomes a program of its own.
  auto root = std::make_shared<Term>();
  if (pattern.size() > kLongestPattern || !PatternTermReader(pattern).read_whole(*root)) return std::nullopt;
  LookaheadPattern compiled;
  compiled.anchored_ =
      pattern.starts_with('^') && root->alternatives.size() == 1 && root->alternatives[0][0].least > 0;
  compiled.root_ = std::move(root);
  return compiled;
}

bool LookaheadPattern::found_in(std::string_view text, WorkBudget& budget) const {
  constexpr std::size_t kStepsPerStart = 32;
  const std::size_t last_start = anchored_ ? 0 : text.size();
  if (!budget.spend(kStepsPerStart * last_start)) return false;
  PatternTermMatcher::Offsets starts;
  for (std::size_t at = 0; at <= last_start; ++at) {
    if (at == text.size() || !continues_character(text[at])) starts.insert(starts.end(), at);
  }
  return !PatternTermMatcher(text, budget).after(*root_, std::move(starts)).empty() && !budget.exhausted();
}

}  // namespace perdure
