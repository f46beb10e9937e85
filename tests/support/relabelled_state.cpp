#include "tests/support/relabelled_state.hpp"

#include "engine/base/digest.hpp"
#include "engine/base/json.hpp"

namespace perdure {

// The digest is that of the other members, with all keys sorted.
std::string state_in_format_1(const std::string& json) {
  const Json given = *parse_json(json, Limits::kStoredNesting);
  JsonObject old{{"perdure_state", 1}, {"records", given.at("records")}, {"run_id", given.at("run_id")}};
  const std::string digest = to_hex(sha256({canonical_json(old)}));
  old["digest"] = digest;
  return to_json(Json(std::move(old)));
}

}  // namespace perdure
