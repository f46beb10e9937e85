#include "scheduler/daemon/expiries.hpp"

#include <algorithm>

#include "engine/run/answers.hpp"

namespace perdure {

void Expiries::keep_time(std::function<void(const Error&)> on_error) {
  on_error_ = std::move(on_error);
  for (const std::string& run_id : times_.names()) {
    boost::json::error_code ignored;
    set_timer(run_id, Timestamp(Duration(times_.get(run_id).to_number<Duration::rep>(ignored))));
  }
}

Result<void> Expiries::settle_overdue(LiveRun& live) {
  bool any = false;
  while (const Interrupt* overdue = overdue_interrupt(live.run, runtime_.loop().now())) {
    PERDURE_TRY(runtime_.reader().load_steps(live.run, live.run.task(overdue->task)));
    runtime_.change(live, {}, [&](Decision& decision) { expire_interrupt(decision, *overdue); });
    if (!overdue->expired) break;  // The runtime has failed, and changes nothing more.
    any = true;
  }
  if (any) runtime_.carry_on(live);
  if (!live.run.expiries.empty()) set_timer(live.run.id, live.run.expiries.begin()->first);
  return {};
}

std::function<void()> Expiries::on_decided(const Run& run, std::span<const Record> records,
                                           std::uint64_t /*sequence*/) {
  const bool changes_expiry = std::ranges::any_of(records, [](const Record& record) {
    const auto* state = std::get_if<StateRecord>(&record.body);
    return std::get_if<InterruptRaised>(state) != nullptr || std::get_if<InterruptClosed>(state) != nullptr ||
           std::get_if<InterruptExpired>(state) != nullptr;
  });
  if (!changes_expiry) return {};
  const auto due = run.expiries.empty() ? std::nullopt : std::optional(run.expiries.begin()->first);
  times_.set(run.id, due ? Json(due->time_since_epoch().count()) : Json());
  set_timer(run.id, due);
  return {};
}

void Expiries::set_timer(const std::string& run_id, std::optional<Timestamp> due) {
  if (const auto old = timers_.extract(run_id)) runtime_.loop().cancel(old.mapped());
  if (due) timers_[run_id] = runtime_.loop().at(*due, [this, run_id] { wake(run_id); });
}

void Expiries::wake(const std::string& run_id) {
  timers_.erase(run_id);
  // A foreground command that has let the run go may be about to exit.
  if (runtime_.draining() || (!on_error_ && runtime_.loaded(run_id) == nullptr)) return;
  const auto live = runtime_.open(run_id);
  const Result<void> settled = live ? settle_overdue(**live) : live.error();
  if (!settled && on_error_) on_error_(settled.error());
}

}  // namespace perdure
