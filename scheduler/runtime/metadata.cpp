#include "scheduler/runtime/metadata.hpp"

#include <fmt/core.h>

namespace perdure {
namespace {

Result<Json> parse_metadata(std::string_view name, const std::optional<std::string>& text) {
  if (!text) return Json();
  auto value = parse_json(*text, Limits::kStoredNesting);
  if (value) return *std::move(value);
  return Error{errors::kStore,
               fmt::format("the stored value {} cannot be read: {}", name, value.error().message)};
}

std::optional<std::string> metadata_text(const Json& value) {
  return value.is_null() ? std::nullopt : std::optional(to_json(value));
}

}  // namespace

Result<Json> read_metadata(const Store& store, const std::string& name) {
  PERDURE_ASSIGN(const auto text, store.metadata(name));
  return parse_metadata(name, text);
}

Result<ByName<Json>> read_metadata_under(const Store& store, std::string_view prefix, std::size_t limit) {
  PERDURE_ASSIGN(const auto texts, store.metadata_from(prefix, "", limit));
  ByName<Json> values;
  for (const auto& [name, text] : texts) {
    PERDURE_ASSIGN(values[name.substr(prefix.size())], parse_metadata(name, text));
  }
  return values;
}

EditMetadata metadata_write(std::string name, const Json& value) {
  return {std::move(name), [text = metadata_text(value)](const auto& /*before*/) { return text; }};
}

EditMetadata metadata_edit(std::string name, std::function<Json(const Json&)> change) {
  return {std::move(name), [change = std::move(change)](const std::optional<std::string>& text) {
            const Result<Json> before = parse_metadata("", text);
            return before ? metadata_text(change(*before)) : text;
          }};
}

}  // namespace perdure
