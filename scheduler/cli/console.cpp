#include "scheduler/cli/console.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "scheduler/http/error_json.hpp"

namespace perdure {

void Console::print(const Json& value, const Renderer& as_text) const {
  out.write(json ? to_pretty_json(value) + '\n' : as_text(value, out));
}

void Console::note(std::string_view text) const { err.write(printable(text) + '\n'); }

void Console::warn(std::string_view text) const {
  err.write(fmt::format("{}: {}\n", err.paint("warning"), printable(text)));
}

ExitCode Console::refuse(const Error& error) const {
  if (json) {
    print(JsonObject{{"error", json_of_error(error)}}, {});
  } else if (error.type == errors::kInvalidDag) {
    note(error.message);  // Each line starts with its position, for editors.
  } else {
    err.write(fmt::format("{}: {}\n", err.paint("error"), printable(error.message)));
  }
  return error.type == errors::kUsage || error.type == errors::kInvalidDag ? ExitCode::kBadUsage
                                                                           : ExitCode::kFailed;
}

const Json& field(const Json& value, std::string_view key) {
  static const Json kAbsent;
  const Json* member = json_member(value, key);
  return member == nullptr ? kAbsent : *member;
}

const JsonArray& items(const Json& value, std::string_view key) {
  static const JsonArray kNoItems;
  const JsonArray* list = field(value, key).if_array();
  return list == nullptr ? kNoItems : *list;
}

std::uint64_t count_in(const Json& value, std::string_view key) {
  boost::json::error_code zero_instead;
  return field(value, key).to_number<std::uint64_t>(zero_instead);
}

}  // namespace perdure
