#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/text.hpp"
#include "engine/dag/problem.hpp"

namespace perdure {

// A place in a document's text. It can point into a scalar, whose value differs from its source by quotes,
// escapes and indentation; that is worked out only for problems that are shown.
struct DocPlace {
  std::size_t offset = 0;  // Bytes into the text.
  std::size_t end = 0;     // Where the scalar's source ends.
  std::string_view value;  // The scalar's value. It must outlive the ProblemList.
  std::size_t within = 0;  // Bytes into the value.
};

// The text in double quotes, escaped and cut to a length that suits a message.
std::string in_quotes(std::string_view text);

// Collects the problems of a file and its includes. Its memory and the work spent on suggestions are bounded.
class ProblemList {
 public:
  static constexpr std::size_t kShown = 100;  // Of each severity.

  // One of several files whose offsets follow on from each other.
  struct File {
    std::string_view name;
    std::string_view text;
    std::size_t base = 0;  // The offset of its first byte.
  };

  void add(Severity severity, const DocPlace& place, std::string message);
  void error(std::size_t offset, std::string message);
  // Adds this much to the places of the problems that follow.
  void shift_places(std::size_t base) { shift_ = base; }
  std::size_t errors() const { return found_[static_cast<std::size_t>(Severity::kError)]; }
  bool failed() const { return errors() > 0; }

  // did_you_mean() over a range of names, or of pairs that start with one.
  template <class Names>
  std::string suggest(std::string_view name, const Names& known) {
    if (!afford_suggestion(name, known.size())) return {};
    std::vector<std::string_view> candidates;
    candidates.reserve(known.size());
    for (const auto& entry : known) {
      if constexpr (requires { entry.first; }) {
        candidates.emplace_back(entry.first);
      } else if constexpr (requires { entry.key(); }) {
        candidates.emplace_back(entry.key());
      } else {
        candidates.emplace_back(entry);
      }
    }
    return did_you_mean(name, candidates);
  }

  // In the order of their positions in `text`, then a count of those left out.
  std::vector<Problem> located(std::string_view text, const std::string& file) const;
  std::vector<Problem> located(const std::vector<File>& files) const;

 private:
  struct Entry {
    Severity severity;
    DocPlace place;
    std::string message;
  };

  bool afford_suggestion(std::string_view name, std::size_t candidates);

  std::vector<Entry> entries_;
  std::array<std::size_t, 2> found_{};  // By severity.
  std::size_t suggestion_work_ = 0;
  std::size_t shift_ = 0;
};

}  // namespace perdure
