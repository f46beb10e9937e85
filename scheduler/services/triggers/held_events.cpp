#include "scheduler/services/triggers/held_events.hpp"

#include <fmt/core.h>

#include "scheduler/views/json_values.hpp"

namespace perdure {
namespace {

constexpr const char* kHeldJob = "held";

std::string held_count_row(std::string_view dag) { return fmt::format("{}{}", kHeldCountPrefix, dag); }

TriggeredRun held_run_of(const Json& row) {
  TriggeredRun run{std::string(json_text(row, "run_id")), std::string(json_text(row, "actor"))};
  if (const Json* params = json_member(row, "params"); params != nullptr && params->is_object())
    run.params = params->get_object();
  if (!json_text(row, "date").empty()) run.date = json_text(row, "date");
  return run;
}

}  // namespace

std::string held_events_prefix(std::string_view dag) { return fmt::format("held/{}/", dag); }

Result<std::size_t> count_held_events(const Store& store, std::string_view dag) {
  PERDURE_ASSIGN(const Json count, read_metadata(store, held_count_row(dag)));
  return count.is_int64() ? static_cast<std::size_t>(count.get_int64()) : 0;
}

RunCommand TriggeredRun::command(std::shared_ptr<const Dag> dag, const HostMode& mode) const {
  return {run_id, actor,
          StartCommand{.dag = std::move(dag),
                       .params = params,
                       .date = date,
                       .room = mode.queue_size,
                       .is_from_folder = true}};
}

bool is_passing_refusal(const Error& error) {
  return error.type == errors::kStore || error.type == errors::kStoreBusy ||
         error.type == errors::kConflict || error.type == errors::kQueueFull;
}

// One go through a DAG's queue, in a turn.
struct HeldEvents::Pass {
  std::string dag;
  bool drops = false;
  std::function<void(const JobResult&, std::size_t settled)> done;
  ByName<Json> rows;  // The first is being dealt with.
  std::size_t settled = 0;
  std::function<void()> end_turn;

  void finish(const JobResult& result) const {
    end_turn();
    done(result, settled);
  }
};

void HeldEvents::start() {
  jobs_.handle(kHeldJob, [this](const std::string& dag, const JobDone& done) {
    if (!timetable_.pause_of(dag).is_null()) return done({JobResult::Kind::kNoRoom, dag});
    begin_pass(std::make_shared<Pass>(
        Pass{dag, false, [done](const JobResult& result, std::size_t /*settled*/) { done(result); }}));
  });
}

void HeldEvents::hold(const std::string& dag, const TriggeredRun& run, const std::string& delivery,
                      const JsonArray& marks) {
  // The delivery's row ends with the time of its coming.
  runtime_.write(metadata_write(held_events_prefix(dag) + delivery.substr(delivery.rfind('/') + 1),
                                JsonObject{{"run_id", run.run_id},
                                           {"actor", run.actor},
                                           {"params", run.params},
                                           {"date", json_or_null(run.date.value_or(""))},
                                           {"delivery", delivery},
                                           {"marks", marks}}));
  count(dag, 1);
  jobs_.request(kHeldJob, dag);
}

void HeldEvents::drop(const std::string& dag, std::function<void(Result<std::size_t>)> done) {
  runtime_.begin_job();
  begin_pass(std::make_shared<Pass>(
      Pass{dag, true, [this, done = std::move(done)](const JobResult& result, std::size_t settled) {
             done(result.kind == JobResult::Kind::kDone ? Result<std::size_t>(settled)
                                                        : Error{errors::kStore, result.about});
             runtime_.when_durable([this] { runtime_.end_job(); });
           }}));
}

void HeldEvents::count(const std::string& dag, std::int64_t change) {
  runtime_.write(metadata_edit(held_count_row(dag), [change](const Json& before) {
    const std::int64_t after = (before.is_int64() ? before.get_int64() : 0) + change;
    return after > 0 ? Json(after) : Json();
  }));
}

void HeldEvents::begin_pass(const PassPtr& pass) {
  turns_.take("held/" + pass->dag, [this, pass](std::function<void()> end_turn) {
    pass->end_turn = std::move(end_turn);
    read_some(pass);
  });
}

void HeldEvents::read_some(const PassPtr& pass) {
  static constexpr std::size_t kRowsAtOnce = 16;
  const auto read = [prefix = held_events_prefix(pass->dag)](const Store& store) -> Result<ByName<Json>> {
    PERDURE_ASSIGN(ByName<Json> rows, read_metadata_under(store, prefix, kRowsAtOnce));
    for (auto& [name, row] : rows) {
      PERDURE_ASSIGN(const auto run, store.find(json_text(row, "run_id")));
      if (run && row.is_object()) row.get_object()["has_run"] = true;
    }
    return rows;
  };
  runtime_.read_store(read, [this, pass](Result<ByName<Json>> rows) {
    if (!rows) return pass->finish({JobResult::Kind::kFailed, rows.error().message});
    if (rows->empty()) return pass->finish({});
    pass->rows = *std::move(rows);
    take_next(pass);
  });
}

void HeldEvents::take_next(const PassPtr& pass) {
  if (pass->rows.empty()) return read_some(pass);
  if (pass->drops) return settle(pass, {DeliveryState::kDropped});
  const Json& row = pass->rows.begin()->second;
  const TriggeredRun run = held_run_of(row);
  if (json_member(row, "has_run") != nullptr) return settle(pass, {DeliveryState::kDuplicate, run.run_id});
  if (!catalog_.has(pass->dag) || !timetable_.pause_of(pass->dag).is_null())
    return pass->finish({JobResult::Kind::kNoRoom, pass->dag});
  executor_.execute(run.command(*catalog_.find(pass->dag), mode_),
                    [this, pass](const Result<CommandOutcome>& outcome) {
                      if (outcome) return settle(pass, {DeliveryState::kStarted, outcome->run_id});
                      if (!is_passing_refusal(outcome.error()))
                        return settle(pass, {DeliveryState::kFailed, {}, outcome.error()});
                      if (outcome.error().type == errors::kStore)
                        return pass->finish({JobResult::Kind::kFailed, outcome.error().message});
                      pass->finish({JobResult::Kind::kNoRoom, pass->dag});
                    });
}

void HeldEvents::settle(const PassPtr& pass, const DeliveryOutcome& outcome) {
  const auto row = pass->rows.extract(pass->rows.begin());
  runtime_.write(metadata_write(held_events_prefix(pass->dag) + row.key(), nullptr));
  count(pass->dag, -1);
  deliveries_.amend(std::string(json_text(row.mapped(), "delivery")), outcome);
  const Json* marks = json_member(row.mapped(), "marks");
  if (outcome.state == DeliveryState::kFailed && marks != nullptr && marks->is_array()) {
    for (const Json& mark : marks->get_array()) runtime_.write(metadata_write(json_to_text(mark), nullptr));
  }
  ++pass->settled;
  take_next(pass);
}

}  // namespace perdure
