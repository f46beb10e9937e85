#include "operators/process/script.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <system_error>

#include "engine/base/names.hpp"
#include "engine/base/text.hpp"
#include "engine/replay/proof.hpp"

namespace perdure {
namespace {

// The script from its #! on, or "". Programs that write DAG files often put a line break first.
std::string_view from_shebang(const ProcessTarget& script) {
  std::string_view text = script.argv.back().front().text;
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t\r\n")));
  return text.starts_with("#!") ? text : std::string_view();
}

bool names_a_shell(std::string_view word) {
  constexpr auto kShells = names("sh", "ash", "bash", "dash", "ksh", "mksh", "zsh");
  return std::ranges::count(kShells, word.substr(word.rfind('/') + 1)) > 0;
}

}  // namespace

std::string interpreter_of(const ProcessTarget& script) {
  const std::string_view text = from_shebang(script);
  if (text.empty()) return script.argv.front().front().text;
  return std::string(trim(text.substr(0, text.find('\n')).substr(2)));
}

bool can_deny_effects(const ProcessTarget& script) {
  const std::string_view text = trim(script.argv.back().front().text);
  const bool is_one_command = text.find_first_of("\n;&|`(") == std::string_view::npos;
  return is_one_command || text.find(std::to_string(kExitCodeOfNoEffect)) != std::string_view::npos;
}

Script::~Script() {
  std::error_code ignored;
  if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
}

Result<ProcessTarget, Failure> Script::command_for(ProcessTarget target) {
  std::string text(from_shebang(target));
  if (text.empty()) {
    // No pipefail: /bin/sh may lack it, and under it `if list | grep -q id` is false whenever grep ends
    // first.
    target.argv.insert(target.argv.begin() + 1, Pieces{{.text = "-e"}});
    return target;
  }
  std::string line = interpreter_of(target);
  std::ranges::replace(line, '\t', ' ');
  std::vector<std::string> words = split(line, ' ');
  if (words.empty()) return permanent({errors::kConfiguration, "its #! line names no interpreter"});
  // In place of the #! line, so that the shell's line numbers stay right.
  if (std::ranges::any_of(words, names_a_shell)) text.replace(0, text.find('\n'), "set -e");
  PERDURE_ASSIGN(words.emplace_back(), save(text));
  target.argv.clear();
  for (std::string& word : words) target.argv.push_back({{.text = std::move(word)}});
  return target;
}

Result<std::string, Failure> Script::save(std::string_view text) {
  const auto unsaved = [](const std::error_code& why) {
    return Failure{
        FailureClass::kTransient, errors::kCommandFailed,
        fmt::format("the script cannot be saved in the temporary folder ({}); check TMPDIR", why.message())};
  };
  std::error_code problem;
  const std::filesystem::path temporary = std::filesystem::temp_directory_path(problem);
  if (problem) return unsaved(problem);
  std::string folder = std::filesystem::absolute(temporary / "perdure-XXXXXX", problem).string();
  if (mkdtemp(folder.data()) == nullptr) return unsaved({errno, std::generic_category()});
  folder_ = folder;
  std::string path = (folder_ / "script").string();
  std::ofstream file(path, std::ios::binary);
  file << text;
  file.close();
  if (!file) return unsaved({errno, std::generic_category()});
  return path;
}

}  // namespace perdure
