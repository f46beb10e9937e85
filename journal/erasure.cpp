#include "journal/erasure.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/json.hpp"

namespace perdure {

std::string erasure_key(std::string_view run_id) { return fmt::format("{}run/{}", kPurgePrefix, run_id); }

SetMetadata erasure_of(const Append& purge) {
  JsonArray value;
  value.emplace_back(purge.expected_sequence);
  for (const std::string& prefix : purge.purged_metadata) value.emplace_back(prefix);
  return {erasure_key(purge.run_id), std::nullopt, to_json(value)};
}

Result<Erasure> decode_erasure(std::string_view run_id, std::string_view value) {
  const auto parsed = parse_json(value);
  const JsonArray* parts = parsed ? parsed->if_array() : nullptr;
  if (parts == nullptr || parts->empty() || !parts->front().is_int64() ||
      !std::all_of(parts->begin() + 1, parts->end(), [](const Json& part) { return part.is_string(); })) {
    return Error{errors::kStore, fmt::format("the store's entry {} is damaged; restore it from a backup",
                                             erasure_key(run_id))};
  }
  Erasure erasure{std::string(run_id), static_cast<std::uint64_t>(parts->front().get_int64())};
  for (std::size_t i = 1; i < parts->size(); ++i) erasure.metadata_rows.push_back(json_to_text((*parts)[i]));
  return erasure;
}

Result<std::vector<Erasure>> pending_erasures(const Store& store) {
  const std::string prefix = erasure_key("");
  PERDURE_ASSIGN(const auto metadata_rows, store.metadata_under(prefix));
  std::vector<Erasure> erasures;
  for (const auto& [name, value] : metadata_rows) {
    PERDURE_ASSIGN(erasures.emplace_back(), decode_erasure(name.substr(prefix.size()), value));
  }
  return erasures;
}

}  // namespace perdure
