// Completion scripts, made from the table of commands so that they cannot fall behind it.

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/names.hpp"
#include "engine/base/text.hpp"
#include "scheduler/cli/actions.hpp"

namespace perdure {
namespace {

constexpr auto kCompletedShells = names("bash", "zsh", "fish");

// What to offer for a value or an operand.
struct ValueOffer {
  bool files = false;
  bool folders = false;
  std::string words;  // Separated by spaces.
};

ValueOffer offer_for(const Option& option) {
  std::string what = option.value_name.empty() ? option.name : option.value_name;
  if (what == "FILE" || what == "PATH") return {.files = true};
  if (what == "DIR") return {.folders = true};
  if (what == "SHELL") return {.words = fmt::format("{}", fmt::join(kCompletedShells, " "))};
  if (what.find('|') == std::string::npos || lowercase(what) != what) return {};
  std::ranges::replace(what, '|', ' ');
  return {.words = what};
}

bool is_named_option(const Option& option) { return option.name.starts_with('-'); }

bool takes_next_word(const Option& option) {
  return option.kind == Option::Kind::kValue || option.kind == Option::Kind::kValues;
}

std::vector<Option> with_common_options(std::vector<Option> options) {
  options.insert(options.end(), common_options().begin(), common_options().end());
  options.push_back({Option::Kind::kFlag, "--help", "", "Show help"});
  return options;
}

std::vector<Option> options_before_command() {
  return with_common_options({{Option::Kind::kFlag, "--version", "", "Show the version"}});
}

std::string backslashed(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

std::string bash_offer(const ValueOffer& offer) {
  if (offer.files) return "-f";
  if (offer.folders) return "-d";
  return "-W " + shell_word(offer.words);
}

// The body of a `case` branch that sets `flags`, and `offer` to the arguments of compgen.
std::string bash_branch(const std::vector<Option>& options, std::string operands) {
  std::string flags;
  std::string values;
  for (const Option& option : options) {
    if (!is_named_option(option)) {
      if (operands.empty()) operands = bash_offer(offer_for(option));
      continue;
    }
    flags += (flags.empty() ? "" : " ") + option.name;
    if (takes_next_word(option)) {
      values += fmt::format("        {}) offer=({}) ;;\n", option.name, bash_offer(offer_for(option)));
    }
  }
  return fmt::format(
      "      flags={}\n      case $previous in\n{}        *) offer=({}) ;;\n      esac\n      ;;\n",
      shell_word(flags), values, operands.empty() ? bash_offer({}) : operands);
}

std::string bash_completion() {
  std::string words;
  std::string branches;
  for (const CliCommand& command : all_commands()) {
    words += (words.empty() ? "" : " ") + command.name;
    branches +=
        fmt::format("    {})\n{}", command.name, bash_branch(with_common_options(command.options), ""));
  }
  std::vector<std::string> valued;
  for (const Option& option : common_options()) {
    if (takes_next_word(option)) valued.push_back(option.name);
  }
  return fmt::format(
      R"(# bash completion for perdure
_perdure() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}} command= flags= offer=() i
  # bash makes three words of --flag=value.
  if [[ $current == = ]]; then
    current=
  elif [[ $previous == = ]]; then
    previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  fi
  for ((i = 1; i < COMP_CWORD; i++)); do
    case ${{COMP_WORDS[i]}} in
      {}) break ;;
    esac
  done
  ((i < COMP_CWORD)) && command=${{COMP_WORDS[i]}}
  case $command in
{}    *)
{}  esac
  [[ $current == -* ]] && offer=(-W "$flags")
  [[ ${{offer[0]}} == -W ]] || compopt -o filenames 2>/dev/null
  mapfile -t COMPREPLY < <(compgen "${{offer[@]}}" -- "$current")
}}
complete -F _perdure perdure
)",
      fmt::format("{}) ((i++)) ;;\n      {}", fmt::join(valued, " | "), fmt::join(split(words, ' '), " | ")),
      branches, bash_branch(options_before_command(), bash_offer({.words = words})));
}

std::string zsh_action(const ValueOffer& offer) {
  if (offer.files) return "_files";
  if (offer.folders) return "_files -/";
  return "(" + offer.words + " )";
}

std::string zsh_specification(const Option& option) {
  using enum Option::Kind;
  const std::string action = zsh_action(offer_for(option));
  if (option.kind == kOperand) return fmt::format(":{}:{}", option.name, action);
  if (option.kind == kOptionalOperand) return fmt::format("::{}:{}", option.name, action);
  if (option.kind == kOperands || option.kind == kOptionalOperands || option.kind == kCommand)
    return fmt::format("*:{}:{}", option.name, action);
  const std::string help = backslashed(option.help, "[]:\\");
  if (option.kind == kFlag) return fmt::format("{}[{}]", option.name, help);
  return fmt::format("{}{}={}[{}]:{}:{}", option.kind == kValues ? "*" : "", option.name,
                     option.kind == kFlagWithValue ? "-" : "", help, backslashed(option.value_name, ":"),
                     action);
}

std::string zsh_arguments(const std::vector<Option>& options) {
  std::string text;
  for (const Option& option : options) text += " \\\n      " + shell_word(zsh_specification(option));
  return text;
}

std::string zsh_completion() {
  std::string summaries;
  std::string branches;
  for (const CliCommand& command : all_commands()) {
    summaries += fmt::format("    {}\n", shell_word(command.name + ":" + command.summary));
    branches += fmt::format("    {}) _arguments{} ;;\n", command.name,
                            zsh_arguments(with_common_options(command.options)));
  }
  return fmt::format(R"(#compdef perdure
_perdure() {{
  local curcontext=$curcontext state state_descr line
  local -A opt_args
  local -a known=(
{}  )
  _arguments -C{} \
      ':command:->command' '*:: :->options' && return
  [[ $state == command ]] && _describe command known && return
  [[ $state == options ]] || return
  case $words[1] in
{}  esac
}}
if [[ $funcstack[1] == _perdure ]]; then _perdure "$@"; else compdef _perdure perdure; fi
)",
                     summaries, zsh_arguments(options_before_command()), branches);
}

std::string fish_word(std::string_view text) { return "'" + backslashed(text, "'\\") + "'"; }

std::string fish_line(std::string_view condition, const Option& option) {
  const ValueOffer offer = offer_for(option);
  std::string offered;
  if (offer.files) offered = " -F";
  if (offer.folders) offered = " -a '(__fish_complete_directories)'";
  if (!offer.words.empty()) offered = " -a " + fish_word(offer.words);
  if (!is_named_option(option)) {
    return offered.empty() ? "" : fmt::format("complete -c perdure{}{}\n", condition, offered);
  }
  if (takes_next_word(option)) offered += offer.files ? " -r" : " -x";
  return fmt::format("complete -c perdure{} -l {}{} -d {}\n", condition, option.name.substr(2), offered,
                     fish_word(option.help));
}

std::string fish_completion() {
  std::string words;
  for (const CliCommand& command : all_commands()) words += " " + command.name;
  std::string text = fmt::format(
      "# fish completion for perdure\nfunction __perdure_lacks_command\n"
      "    not __fish_seen_subcommand_from{}\nend\ncomplete -c perdure -f\n",
      words);
  for (const Option& option : options_before_command()) {
    text += fish_line(option.name == "--version" ? " -n __perdure_lacks_command" : "", option);
  }
  for (const CliCommand& command : all_commands()) {
    text += fmt::format("complete -c perdure -n __perdure_lacks_command -a {} -d {}\n", command.name,
                        fish_word(command.summary));
    const std::string condition = fmt::format(" -n '__fish_seen_subcommand_from {}'", command.name);
    for (const Option& option : command.options) text += fish_line(condition, option);
  }
  return text;
}

}  // namespace

Result<ExitCode> do_completion(Session& session, const Arguments& arguments) {
  const std::string shell = arguments.one("SHELL").value_or("");
  std::string script;
  if (shell == "bash") script = bash_completion();
  if (shell == "zsh") script = zsh_completion();
  if (shell == "fish") script = fish_completion();
  if (script.empty()) {
    return Error{errors::kUsage, fmt::format("there is no completion for \"{}\"; choose from: {}", shell,
                                             fmt::join(kCompletedShells, ", "))};
  }
  session.console.print(JsonObject{{"shell", shell}, {"script", script}},
                        [&](const Json&, const Terminal&) { return script; });
  return ExitCode::kDone;
}

}  // namespace perdure
