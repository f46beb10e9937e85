#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/base/result.hpp"
#include "engine/calls/tool_call.hpp"
#include "operators/environment.hpp"
#include "operators/process/inheritance.hpp"

namespace perdure {

// Everything that a child process is started with. It holds the values of secrets.
struct Command {
  std::string folder;
  std::string program;  // The path of the file to execute.
  std::vector<std::string> argv;
  std::vector<std::string> env;      // NAME=value.
  std::optional<std::string> input;  // Without one, standard input stays open.
  bool is_confined = true;           // See descent.hpp for these two.
  std::string may_answer_run;
};

// Fills the secrets and finds the program. Errors are errors::kMissingSecret or errors::kConfiguration.
Result<Command> prepare_command(const ToolCall& call, const ProcessTarget& target,
                                const Environment::Variables& variables, const Inheritance& inheritance = {});

// Why the system refused to start the command with this errno, and what to do about it.
Failure explain_refusal(const Command& command, int error);

}  // namespace perdure
