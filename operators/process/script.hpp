#pragma once

// How the script of a `shell` is started. Its target always reads /bin/sh -c SCRIPT, since ledgers and
// approvals hold digests of that.

#include <filesystem>
#include <string>
#include <string_view>

#include "engine/base/result.hpp"
#include "engine/calls/failure.hpp"
#include "engine/calls/target.hpp"

namespace perdure {

// A script with a #! line goes to its interpreter as a file, which leaves standard input to the task. The
// file lasts as long as this does.
class Script {
 public:
  Script() = default;
  Script(const Script&) = delete;
  Script& operator=(const Script&) = delete;
  ~Script();

  // The command that runs the target's script. A shell stops at the first command that fails. Called once.
  Result<ProcessTarget, Failure> command_for(ProcessTarget target);

 private:
  Result<std::string, Failure> save(std::string_view text);

  // It has a folder to itself, since interpreters import what lies beside a script.
  std::filesystem::path folder_;
};

// Whether exit code 199 would speak for the whole script. A script passes on the code of whichever command
// fails, and "I did nothing" from its second command says nothing of its first. So it must be a single
// command, or name that code itself.
bool can_deny_effects(const ProcessTarget& script);

// The script's #! line without that mark, or else /bin/sh.
std::string interpreter_of(const ProcessTarget& script);

}  // namespace perdure
