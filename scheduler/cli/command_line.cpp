// The only file that knows CLI11.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "engine/base/text.hpp"
#include "scheduler/cli/command.hpp"

namespace perdure {
namespace {

// Stands for a flag's missing value while CLI11 parses. No argument can hold it.
const std::string kNoFlagValue(1, '\0');

std::vector<Option> options_of(const CliCommand& command) {
  std::vector<Option> options = command.options;
  options.insert(options.end(), common_options().begin(), common_options().end());
  return options;
}

void declare_option(CLI::App& app, const Option& option) {
  using enum Option::Kind;
  if (option.kind == kFlag) {
    app.add_flag(option.name)->description(option.help)->disable_flag_override();
    return;
  }
  CLI::Option* added = app.add_option(option.name)->description(option.help)->type_name(option.value_name);
  if (option.kind == kValues || option.kind == kFlagWithValue) added->take_all();
  if (option.kind == kOperand || option.kind == kOperands) added->required();
  if (option.kind == kOperands || option.kind == kOptionalOperands || option.kind == kCommand)
    added->expected(1, -1)->allow_extra_args();
  if (option.kind == kFlagWithValue) added->option_text("[=" + option.value_name + "]");
}

// Flags may come before the command, so the command is the first word that is no flag's value.
std::vector<std::string>::const_iterator find_command_word(const std::vector<std::string>& words) {
  auto word = words.begin();
  for (; word != words.end() && word->starts_with('-'); ++word) {
    const auto option = std::ranges::find(common_options(), *word, &Option::name);
    if (option != common_options().end() && option->kind == Option::Kind::kValue && word + 1 != words.end())
      ++word;
  }
  return word;
}

std::string overview() {
  std::string text =
      "Perdure runs DAGs of LLM agents and plain tasks, durably.\n\nUsage: perdure COMMAND "
      "[OPTIONS]\n\nCommands:\n";
  for (const CliCommand& command : all_commands())
    text += fmt::format("  {:<11} {}\n", command.name, command.summary);
  return text +
         "\nExamples:\n"
         "  perdure run refunds.yaml --param queue=billing\n"
         "  perdure runs --state failed\n"
         "  perdure retry RUN\n\n"
         "`perdure COMMAND --help` shows a command's options. `perdure --version` shows the version.\n"
         "Exit codes: 0 done; 1 the run failed or the request was refused; 2 bad usage or a bad file;\n"
         "3 the run waits.\n";
}

Error unknown_command(const std::string& word) {
  std::vector<std::string_view> known;
  for (const CliCommand& command : all_commands()) known.emplace_back(command.name);
  const std::string hint = did_you_mean(word, known);
  return {errors::kUsage, fmt::format("there is no command \"{}\"{}", word,
                                      hint.empty() ? "; `perdure --help` lists them" : hint)};
}

Error unexpected_word(const CliCommand& command, const std::vector<Option>& options,
                      const std::string& word) {
  std::vector<std::string_view> known;
  for (const Option& option : options) known.emplace_back(option.name);
  const std::string name = word.substr(0, word.find('='));
  const std::string hint = word.starts_with('-') ? did_you_mean(name, known) : "";
  return {errors::kUsage,
          fmt::format("{} does not take \"{}\"{}", command.name, word.starts_with('-') ? name : word,
                      hint.empty() ? fmt::format("; see `perdure {} --help`", command.name) : hint)};
}

Result<Invocation> parse_options(const CliCommand& command, std::vector<std::string> words) {
  const std::vector<Option> options = options_of(command);
  CLI::App app(command.summary + ".", "perdure " + command.name);
  app.footer(command.details)->allow_extras();
  app.get_formatter()->column_width(34);
  std::vector<std::string> other_command;
  const auto dashes = std::ranges::find(words, "--");
  const bool has_dashes = dashes != words.end();
  if (has_dashes && std::ranges::count(options, Option::Kind::kCommand, &Option::kind) > 0) {
    other_command.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }
  for (const Option& option : options) {
    declare_option(app, option);
    if (option.kind == Option::Kind::kFlagWithValue) {
      std::ranges::replace(words, option.name, option.name + "=" + kNoFlagValue);
    }
    // CLI11 would take the next word for the value, and `--repeat-effects=$UNSET` must not mean "all".
    if (std::ranges::find(words, option.name + "=") != words.end()) {
      return Error{errors::kUsage, fmt::format("{}= has no value after it", option.name)};
    }
  }
  std::ranges::reverse(words);
  try {
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    return Invocation{.text = app.help()};
  } catch (const CLI::ParseError& error) {
    if (app.remaining().empty()) {
      return Error{errors::kUsage, fmt::format("{}; see `perdure {} --help`", error.what(), command.name)};
    }
  }
  for (const std::string& word : app.remaining()) {
    if (word != "--") return unexpected_word(command, options, word);
  }
  Invocation invocation{&command};
  for (const Option& option : options) {
    std::vector<std::string> values = app.get_option(option.name)->results();
    std::ranges::replace(values, kNoFlagValue, std::string());
    if (option.kind == Option::Kind::kCommand) {
      if (!values.empty() || (has_dashes && other_command.empty()))
        return Error{errors::kUsage,
                     fmt::format("the command to run goes after --; see `perdure {} --help`", command.name)};
      values = other_command;
    }
    if (!values.empty()) invocation.arguments.add(option.name, std::move(values));
  }
  return invocation;
}

}  // namespace

Result<Invocation> parse_command_line(const std::vector<std::string>& words) {
  const auto word = find_command_word(words);
  if (word == words.end()) {
    const auto has = [&](std::string_view flag) { return std::ranges::find(words, flag) != words.end(); };
    if (has("--version")) return Invocation{.text = "perdure " PERDURE_VERSION "\n"};
    if (has("--help") || has("-h")) return Invocation{.text = overview()};
    return Error{errors::kUsage, "no command was given\n\n" + std::string(trim(overview()))};
  }
  std::vector<std::string> rest(words.begin(), word);
  rest.insert(rest.end(), word + 1, words.end());
  if (*word == "help") {
    rest.emplace_back("--help");
    return parse_command_line(rest);
  }
  const auto command = std::ranges::find(all_commands(), *word, &CliCommand::name);
  if (command == all_commands().end()) return unknown_command(*word);
  return parse_options(*command, std::move(rest));
}

}  // namespace perdure
