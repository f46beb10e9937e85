#include "engine/workers/typed_output.hpp"

#include <fmt/format.h>

#include "engine/base/json_surrogates.hpp"
#include "engine/base/text.hpp"

namespace perdure {
namespace {

// A judged answer has no reasoning left. Those of format 1 were not judged.
std::string_view unwrapped(std::string_view text) {
  constexpr std::string_view kThoughtEnd = "</think>";
  text = trim(text);
  if (const std::size_t end = text.find(kThoughtEnd);
      text.starts_with("<think>") && end != std::string_view::npos)
    text = trim(text.substr(end + kThoughtEnd.size()));
  return without_code_fence(text);
}

}  // namespace

std::string_view without_code_fence(std::string_view text) {
  constexpr std::string_view kFence = "```";
  text = trim(text);
  if (text.size() < 2 * kFence.size() || !text.starts_with(kFence) || !text.ends_with(kFence)) return text;
  text = text.substr(kFence.size(), text.size() - (2 * kFence.size()));
  return lowercase(text.substr(0, 4)) == "json" ? text.substr(4) : text;
}

Result<Json, std::string> read_typed_output(const OutputSchema& schema, std::string_view text) {
  auto value = parse_strict_json(unwrapped(text));
  if (!value) return fmt::format("it is not JSON ({})", value.error().message);
  const std::vector<std::string> problems = schema.schema.check(*value);
  if (!problems.empty()) return fmt::format("{}", fmt::join(problems, "; "));
  return *std::move(value);
}

std::string correction_for(std::string_view fault) {
  return fmt::format("That answer does not fit the JSON Schema: {}. Answer again, with the JSON value alone.",
                     fault);
}

}  // namespace perdure
