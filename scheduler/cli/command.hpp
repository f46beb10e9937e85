#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/base/result.hpp"

namespace perdure {

enum class ExitCode : std::uint8_t { kDone = 0, kFailed = 1, kBadUsage = 2, kWaiting = 3 };

// What was typed, by the names of the command's options.
class Arguments {
 public:
  void add(std::string name, std::vector<std::string> values) { given_[std::move(name)] = std::move(values); }

  bool has(std::string_view name) const { return given_.contains(name); }
  std::optional<std::string> one(std::string_view name) const {
    return all(name).empty() ? std::nullopt : std::optional(all(name).back());
  }
  const std::vector<std::string>& all(std::string_view name) const {
    static const std::vector<std::string> kNone;
    const auto found = given_.find(name);
    return found == given_.end() ? kNone : found->second;
  }

 private:
  std::map<std::string, std::vector<std::string>, std::less<>> given_;
};

struct Option {
  enum class Kind : std::uint8_t {
    kFlag,           // --dry-run
    kFlagWithValue,  // --repeat-effects[=TOOL]; the value is "" if it is left out.
    kValue,          // --date D
    kValues,         // --param K=V, any number of times.
    kOperand,        // RUN
    kOptionalOperand,
    kOperands,  // PATH..., one or more.
    kOptionalOperands,
    kCommand,  // All the words after --, if that is there.
  };

  Kind kind;
  std::string name;  // With its dashes, or in capitals.
  std::string value_name;
  std::string help;
};

class Session;

struct CliCommand {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  std::string details;  // For --help, with examples.
  bool changes_runs = false;
  Result<ExitCode> (*run)(Session&, const Arguments&) = nullptr;
};

const std::vector<CliCommand>& all_commands();
// Parts of them, each from the file of its name.
std::vector<CliCommand> conversation_commands();
std::vector<CliCommand> rehearsal_commands();
std::vector<CliCommand> maintenance_commands();
// Those that every command takes.
const std::vector<Option>& common_options();

struct Invocation {
  const CliCommand* command = nullptr;  // Null if there is only `text` to print, such as help.
  Arguments arguments;
  std::string text;
};

Result<Invocation> parse_command_line(const std::vector<std::string>& words);

}  // namespace perdure
