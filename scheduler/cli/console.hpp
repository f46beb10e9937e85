#pragma once

#include <functional>

#include "engine/base/json.hpp"
#include "scheduler/cli/command.hpp"
#include "scheduler/cli/terminal.hpp"

namespace perdure {

// Where a command's results go: one JSON value or text on standard output, and all else on standard error.
struct Console {
  bool json = false;
  Terminal out{stdout};
  Terminal err{stderr};

  using Renderer = std::function<std::string(const Json&, const Terminal&)>;
  void print(const Json& value, const Renderer& as_text) const;
  void note(std::string_view text) const;
  void warn(std::string_view text) const;
  ExitCode refuse(const Error& error) const;
};

// Reading the API's replies. What is absent reads as null, as an empty list, or as 0.
const Json& field(const Json& value, std::string_view key);
const JsonArray& items(const Json& value, std::string_view key);
std::uint64_t count_in(const Json& value, std::string_view key);

}  // namespace perdure
