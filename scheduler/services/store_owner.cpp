#include "scheduler/services/store_owner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <vector>

namespace perdure {
namespace {

constexpr const char* kOwnerRankKey = "owner/rank";

Result<bool> is_new_store(const Store& store) {
  PERDURE_ASSIGN(const auto runs, store.count(std::nullopt));
  PERDURE_ASSIGN(const auto metadata_rows, store.metadata_from("", "", 1));
  return runs.empty() && metadata_rows.empty();
}

}  // namespace

Result<ProcessRank> settle_owner_rank(Store& store, bool takes_work) {
  const bool descends = descends_from_task();
  // This is read first, since whoever creates the store meanwhile writes the metadata key before all else.
  PERDURE_ASSIGN(const bool is_new, descends ? is_new_store(store) : Result<bool>(false));
  PERDURE_ASSIGN(const std::optional<std::string> noted, store.metadata(kOwnerRankKey));
  ProcessRank rank = descends && !is_new ? kTopRank : own_rank();
  if (descends && noted) std::from_chars(noted->data(), noted->data() + noted->size(), rank);
  rank = std::max(rank, own_rank());
  // A store that a person has worked on is no longer a task's.
  const auto wanted = descends && rank != kTopRank ? std::optional(std::to_string(rank)) : std::nullopt;
  if (takes_work && wanted != noted)
    PERDURE_TRY(store.commit(std::vector<Write>{SetMetadata{kOwnerRankKey, noted, wanted}}));
  return rank;
}

Error refusal_of_descendant(std::string_view advice) {
  return {errors::kForbidden,
          fmt::format("this process descends from a task, a tool or an MCP server, so it may only read and "
                      "trigger the folder's DAGs; {}",
                      advice)};
}

}  // namespace perdure
