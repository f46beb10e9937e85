#include "scheduler/workers/remedy_request.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/masked_text.hpp"

namespace perdure {
namespace {

constexpr std::size_t kRemedyBytes = 65'536;  // Of one command, with a byte between its words.
constexpr std::size_t kFolderBytes = 4096;

Error bad_remedy(std::string message) { return {errors::kUsage, std::move(message)}; }

Result<std::vector<std::string>> read_remedy_command(std::string_view name,
                                                     const std::optional<Json>& given) {
  std::vector<std::string> words;
  if (!given) return words;
  const auto is_word = [](const Json& word) {
    return word.is_string() && word.get_string().find('\0') == std::string_view::npos;
  };
  const JsonArray* listed = given->if_array();
  if (listed == nullptr || listed->empty() || !std::ranges::all_of(*listed, is_word) ||
      listed->front() == "") {
    return bad_remedy(
        fmt::format(R"("{}" must be a command, as a list of words without NUL, like ["./{}.sh"]{})", name,
                    name, name == "undo" ? R"(, or "keep")" : ""));
  }
  std::size_t bytes = 0;
  for (const Json& word : *listed) bytes += words.emplace_back(word.get_string()).size() + 1;
  if (bytes <= kRemedyBytes) return words;
  return bad_remedy(fmt::format(R"("{}" has more than {} bytes; put it in a file)", name, kRemedyBytes));
}

}  // namespace

Result<std::shared_ptr<const GivenRemedies>> read_given_remedies(Inputs& inputs, ToolEffect effect) {
  GivenRemedies remedies;
  const std::optional<Json> undo = inputs.any("undo");
  remedies.is_kept = undo && *undo == "keep";
  PERDURE_ASSIGN(remedies.check, read_remedy_command("check", inputs.any("check")));
  PERDURE_ASSIGN(remedies.undo, read_remedy_command("undo", remedies.is_kept ? std::nullopt : undo));
  PERDURE_ASSIGN(remedies.undo_check, read_remedy_command("undo_check", inputs.any("undo_check")));
  remedies.undo_needs_approval = inputs.flag("undo_approval");
  const std::optional<std::string> folder = inputs.text("folder");
  const std::optional<std::string> lands_within = inputs.text("lands_within");
  if (remedies.undo.empty() && (remedies.undo_needs_approval || !remedies.undo_check.empty()))
    return bad_remedy(R"("undo_check" and "undo_approval" go with an "undo" that is a command)");
  if (lands_within && remedies.check.empty() && remedies.undo_check.empty())
    return bad_remedy(R"("lands_within" goes with "check" or "undo_check")");
  if (folder && remedies.check.empty() && remedies.undo.empty())
    return bad_remedy(R"("folder" is where "check" and "undo" run, and this step has neither)");
  if (remedies.check.empty() && !undo) return std::shared_ptr<const GivenRemedies>();
  if (effect == ToolEffect::kRead)
    return bad_remedy(R"("check" and "undo" are for the effects once and idempotent; a read does not act)");
  if (folder &&
      (!folder->starts_with('/') || folder->size() > kFolderBytes || folder->find('\0') != std::string::npos))
    return bad_remedy(fmt::format(R"("folder" must be an absolute path of at most {} bytes)", kFolderBytes));
  remedies.folder = folder.value_or("");
  if (lands_within) {
    const Result<Duration> length = parse_duration(*lands_within);
    if (!length || *length <= Duration::zero())
      return bad_remedy(R"("lands_within" must be a duration above zero, like 30s or 5m)");
    remedies.timeout = *length;
  }
  return std::make_shared<const GivenRemedies>(std::move(remedies));
}

std::optional<std::string> masked_variable_of(const GivenRemedies& remedies) {
  for (const auto* command : {&remedies.check, &remedies.undo, &remedies.undo_check}) {
    for (const std::string& word : *command) {
      if (auto variable = masked_variable_in(word)) return variable;
    }
  }
  return masked_variable_in(remedies.folder);
}

}  // namespace perdure
