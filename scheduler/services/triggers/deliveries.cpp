#include "scheduler/services/triggers/deliveries.hpp"

#include <fmt/core.h>

#include <map>

#include "engine/base/text.hpp"
#include "scheduler/services/jobs/expiring_metadata.hpp"
#include "scheduler/views/json_values.hpp"

namespace perdure {
namespace {

std::string deliveries_prefix(std::string_view dag) { return fmt::format("delivery/{}/", dag); }

void set_delivery_outcome(JsonObject& row, const DeliveryOutcome& outcome) {
  constexpr std::size_t kReasonBytes = 1000;
  row["state"] = name_of(outcome.state);
  row["run_id"] = json_or_null(outcome.run_id);
  row["reason"] = json_or_null(abbreviate(repair_utf8(outcome.reason.message), kReasonBytes));
}

}  // namespace

std::string Deliveries::add(const std::string& dag, const std::string& trigger, std::string_view id,
                            const DeliveryOutcome& outcome) {
  constexpr RateLimit::Rule kUnchanging{100, std::chrono::minutes(1)};
  if (outcome.state >= DeliveryState::kDuplicate &&
      !limits_[fmt::format("{}/{}/{}", dag, trigger, name_of(outcome.state))].take(
          kUnchanging, runtime_.loop().steady_now()))
    return {};
  if (outcome.state == DeliveryState::kFailed && on_error_)
    on_error_({outcome.reason.type,
               fmt::format("trigger {} of {} could not use an event; `perdure deliveries {}` says why",
                           trigger, dag, dag)});
  const Timestamp now = runtime_.loop().now();
  last_ = std::max(now, last_ + Duration(1));
  const std::string name = fmt::format("{}{:020}-{}", deliveries_prefix(dag),
                                       last_.time_since_epoch().count(), runtime_.coordinator().self());
  JsonObject row{{"dag", dag},
                 {"trigger", trigger},
                 {"id", json_or_null(abbreviate(repair_utf8(std::string(id)), Limits::kNameBytes))},
                 {"received_at", format_timestamp(now)}};
  set_delivery_outcome(row, outcome);
  put_expiring(runtime_, name, row, now + kDeliveriesKeptFor);
  return name;
}

void Deliveries::amend(const std::string& row, const DeliveryOutcome& outcome) {
  if (outcome.state == DeliveryState::kFailed && on_error_)
    on_error_({outcome.reason.type, "a held event could not start its run; `perdure deliveries` says why"});
  runtime_.write(metadata_edit(row, [outcome](Json value) {
    if (JsonObject* members = value.if_object()) set_delivery_outcome(*members, outcome);
    return value;
  }));
}

Result<DeliveryPage> read_deliveries(const Store& store, const std::vector<std::string>& dags,
                                     const std::string& cursor, std::size_t limit) {
  std::map<std::string, std::string, std::greater<>> newest;
  for (const std::string& dag : dags) {
    const std::string prefix = deliveries_prefix(dag);
    PERDURE_ASSIGN(
        auto rows,
        store.metadata_before(prefix, cursor.empty() ? std::nullopt : std::optional<std::string_view>(cursor),
                              limit + 1));
    for (auto& [name, text] : rows) newest.emplace(name.substr(prefix.size()), std::move(text));
    while (newest.size() > limit + 1) newest.erase(std::prev(newest.end()));
  }
  DeliveryPage page;
  if (newest.size() > limit) {
    newest.erase(std::prev(newest.end()));
    page.next = newest.rbegin()->first;
  }
  for (const auto& [name, text] : newest) {
    auto row = parse_json(text);
    if (!row)
      return Error{errors::kStore,
                   fmt::format("the delivery {} cannot be read: {}", name, row.error().message)};
    page.deliveries.push_back(*std::move(row));
  }
  return page;
}

}  // namespace perdure
