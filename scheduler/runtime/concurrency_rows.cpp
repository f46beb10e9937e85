#include "scheduler/runtime/concurrency_rows.hpp"

#include <fmt/core.h>

#include "engine/base/digest.hpp"
#include "scheduler/runtime/metadata.hpp"

namespace perdure {
namespace {

std::string key_holder_prefix(std::string_view group) { return fmt::format("concurrency/{}/holder/", group); }
std::string key_queue_prefix(std::string_view group) { return fmt::format("concurrency/{}/queue/", group); }

}  // namespace

std::string concurrency_group_of(const Run& run) {
  return to_hex(sha256({run.origin.dag, "/", run.origin.concurrency_key})).substr(0, 32);
}

std::string concurrency_row_of(const Run& run) {
  if (run.origin.concurrency_key.empty() || run.ending) return "";
  if (run.has_key) return key_holder_prefix(concurrency_group_of(run)) + run.id;
  return fmt::format("{}{:020}/{}", key_queue_prefix(concurrency_group_of(run)),
                     run.queued_at.time_since_epoch().count(), run.id);
}

unsigned concurrency_limit_of(const Run& run) {
  const std::optional<ConcurrencyDef>& concurrency = run.definitions.back().dag->concurrency;
  return concurrency ? concurrency->limit : Limits::kConcurrencyLimit;
}

Result<std::vector<std::string>> read_key_holders(const Store& store, const std::string& group,
                                                  std::size_t limit) {
  PERDURE_ASSIGN(const auto rows, read_metadata_under(store, key_holder_prefix(group), limit));
  std::vector<std::string> holders;
  holders.reserve(rows.size());
  for (const auto& row : rows) holders.push_back(row.first);
  return holders;
}

Result<std::optional<QueuedForKey>> read_next_for_key(const Store& store, const std::string& group) {
  PERDURE_ASSIGN(const auto queue, read_metadata_under(store, key_queue_prefix(group), 1));
  if (queue.empty()) return std::optional<QueuedForKey>();
  const auto& [place, stored_limit] = *queue.begin();
  boost::json::error_code ignored;
  const auto limit = stored_limit.to_number<std::size_t>(ignored);
  PERDURE_ASSIGN(const auto holders, read_key_holders(store, group, limit));
  if (holders.size() >= limit) return std::optional<QueuedForKey>();
  return std::optional(QueuedForKey{key_queue_prefix(group) + place, place.substr(place.find('/') + 1)});
}

}  // namespace perdure
