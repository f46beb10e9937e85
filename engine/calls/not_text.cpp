#include "engine/calls/not_text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/json.hpp"
#include "engine/base/text.hpp"

namespace perdure {
namespace {

// Stored results hold it, so it never changes.
constexpr std::string_view kNotTextNotice =
    "[This result holds bytes that are not text. Each is shown as U+FFFD.]\n";
constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

}  // namespace

std::string note_replaced_bytes(std::string text, bool was_text) {
  if (!was_text && has_replacement_character(text)) text.insert(0, kNotTextNotice);
  return text;
}

bool is_utf8(std::string_view bytes) { return find_invalid_utf8(bytes) == std::string_view::npos; }

Result<void> check_is_text(std::string_view result) {
  if (!result.starts_with(kNotTextNotice)) return {};
  result.remove_prefix(kNotTextNotice.size());
  const std::string_view before = result.substr(0, result.find(kReplacementCharacter));
  const std::string_view rest = result.substr(before.rfind('\n') + 1);
  return Error{
      errors::kInvalidOutput,
      fmt::format("the output holds bytes that are not text, first in line {}: {}. Convert it to UTF-8, "
                  "as with iconv or base64, or have its server declare the charset",
                  std::ranges::count(before, '\n') + 1,
                  to_json(Json(abbreviate(rest.substr(0, rest.find('\n')), 100))))};
}

bool has_replacement_character(std::string_view text) {
  return text.find(kReplacementCharacter) != std::string_view::npos;
}

}  // namespace perdure
