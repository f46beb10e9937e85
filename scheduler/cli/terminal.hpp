#pragma once

#include <atomic>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace perdure {

// Standard output or standard error. Text from users and models must pass through printable() or
// one_line() on its way here.
class Terminal {
 public:
  explicit Terminal(std::FILE* file);

  // A failure stops nothing, since a run may depend on this process.
  void write(std::string_view text) const;
  // Whether a write has failed, other than for a reader that has seen enough.
  bool lost_output() const { return lost_output_; }
  bool is_interactive() const { return interactive_; }
  std::size_t columns() const;

  // In the colour of a state, if this is a terminal and NO_COLOR is not set.
  std::string paint(std::string_view state, std::string_view text) const;
  std::string paint(std::string_view state) const { return paint(state, state); }

  // Columns padded to their widest cell, under the first row as a heading. Cells that name a state are
  // painted.
  std::string table(const std::vector<std::vector<std::string>>& rows) const;

 private:
  std::FILE* file_;
  bool interactive_;
  bool coloured_;
  mutable std::atomic<bool> lost_output_ = false;
};

// Safe to print, on one line, and at most about this long.
std::string one_line(std::string_view text, std::size_t bytes);
// Safe to print, with every line indented.
std::string indented(std::string_view text, std::size_t spaces);

// The variable's value, or "" if it is not set.
std::string environment_value(const char* name);

}  // namespace perdure
