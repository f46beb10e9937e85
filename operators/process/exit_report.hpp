#pragma once

// What people are told of a process that has ended.

#include <optional>
#include <string>
#include <string_view>

#include "engine/calls/tool_call.hpp"

namespace perdure {

// From waitpid's status. The message has no subject: "exited with code 2".
ToolReply judge_exit(std::optional<int> status);

// The end of standard error.
class ErrorTail {
 public:
  // The text is masked, valid UTF-8.
  void append(std::string_view text);
  // ": " and the text, or "" if there is none.
  std::string as_suffix() const;

 private:
  std::string text_;
};

}  // namespace perdure
