#include "scheduler/api/status_replies.hpp"

#include <algorithm>

#include "scheduler/runtime/concurrency_rows.hpp"
#include "scheduler/services/notify/outbox.hpp"

namespace perdure {
namespace {

int http_status_of(const StatusRequest& request) { return request.created ? 201 : 200; }

bool has_notify_rules(const Run& run) {
  return std::ranges::any_of(run.definitions,
                             [](const Definition& each) { return !each.dag->notify.empty(); });
}

void add_warnings(JsonObject& view, const std::vector<std::string>& warnings) {
  if (!warnings.empty()) view["warnings"] = JsonArray(warnings.begin(), warnings.end());
}

}  // namespace

Result<StatusRequest> take_status_request(Exchange& exchange) {
  StatusRequest request{exchange.reply, exchange.has_token ? exchange.caller : ""};
  StatusScope& scope = request.scope;
  for (const std::string& part : exchange.inputs.words("omit").value_or(std::vector<std::string>())) {
    if (part != "instances" && part != "outputs" && part != "interrupts")
      return Error{errors::kUsage, R"("omit" takes any of instances, outputs and interrupts)"};
    (part == "instances" ? scope.instances : part == "outputs" ? scope.outputs : scope.interrupts) = false;
  }
  return request;
}

void StatusReplies::show(const std::string& run_id, StatusRequest request) {
  if (request.wait == Duration::zero()) return show_now(run_id, nullptr, request);
  const LiveRun* live = runtime_.loaded(run_id);
  // A task that the run lacks is refused without the wait.
  const auto& task = request.scope.task;
  if (live != nullptr && (!live->run.is_in_progress() || (task && !live->run.tasks_by_id.contains(*task))))
    return show_now(run_id, nullptr, request);
  waits_.add(run_id, request.reply, request.token, request.wait,
             [this, run_id, request](const Run* released) { show_now(run_id, released, request); });
}

void StatusReplies::show_now(const std::string& run_id, const Run* released, const StatusRequest& request) {
  const LiveRun* live = runtime_.loaded(run_id);
  const Run* run = live != nullptr ? &live->run : released;
  const bool is_here = is_driven_here(runtime_, run_id);
  const bool may_be_elsewhere = run != nullptr && !is_here && run->is_in_progress() &&
                                (runtime_.coordinator().is_shared() || runtime_.keeps_time());
  if (run == nullptr || may_be_elsewhere || run->awaits_key() || !is_quick_to_show(*run, request.scope))
    return show_from_store(run_id, request);
  const LiveStatus facts = is_here ? LiveStatus(*run, runtime_.dispatcher()) : LiveStatus();
  JsonObject view = status_view(*run, request.scope, {.here = is_here ? &facts : nullptr});
  add_warnings(view, request.warnings);
  if (!has_notify_rules(*run)) return request.reply.send(std::move(view), http_status_of(request));
  const auto complete = [&store = reads_.store(), run_id,
                         shown = std::move(view)](RunReader& /*reader*/) mutable {
    add_notifications(shown, store, run_id);
    return to_json(std::move(shown));
  };
  reads_.request(kAnyThread, complete, [request](std::string text) {
    request.reply.send_read(std::move(text), http_status_of(request));
  });
}

void StatusReplies::show_from_store(const std::string& run_id, const StatusRequest& request) {
  std::optional<LiveStatus> here;
  if (const LiveRun* live = runtime_.loaded(run_id); is_driven_here(runtime_, run_id))
    here = live != nullptr ? LiveStatus(live->run, runtime_.dispatcher()) : LiveStatus();
  struct Shown {
    std::string text;
    bool looks_cut_off = false;
  };
  const auto read = [&store = reads_.store(), here, scope = request.scope, warnings = request.warnings,
                     is_in_daemon = runtime_.keeps_time(), pool_sizes = runtime_.dispatcher().pool_sizes()](
                        RunCopy& copy, RunReader& /*reader*/) -> Result<Shown> {
    const Run& run = copy.run();
    const RunSummary& summary = copy.stored().summary;
    if (scope.task) PERDURE_TRY(run.find_task(*scope.task));
    Progression progression{.here = here && run.is_in_progress() ? &*here : nullptr};
    RunOwner owner;
    if (!here && has_work(summary)) {
      const OwnerReader owners(store, is_in_daemon);
      owner = owners.owner_of(run.id);
      owner.limits = owners.limits(pool_sizes);
      if (owner.drives(summary)) progression.elsewhere = &owner;
    }
    if (run.awaits_key()) {
      constexpr std::size_t kHoldersShown = 10;
      PERDURE_ASSIGN(progression.key_holders,
                     read_key_holders(store, concurrency_group_of(run), kHoldersShown));
    }
    JsonObject view = status_view(run, scope, progression);
    add_warnings(view, warnings);
    if (has_notify_rules(run)) add_notifications(view, store, run.id);
    return Shown{to_json(std::move(view)), has_work(summary) && !progression.is_active()};
  };
  reads_.request_about(run_id, read, [this, run_id, request](Result<Shown> shown) {
    if (!shown && shown.error().type == errors::kPurged) return show_purged(run_id, request);
    if (!shown) return request.reply.send_read(shown.error());
    if (shown->looks_cut_off && is_driven_here(runtime_, run_id))  // Since the read began.
      return show_now(run_id, nullptr, request);
    request.reply.send_read(std::move(shown->text), http_status_of(request));
  });
}

void StatusReplies::show_purged(const std::string& run_id, const StatusRequest& request) {
  const auto read = [run_id](RunReader& reader) -> Result<std::string> {
    PERDURE_ASSIGN(const StoredRun stored, reader.find(run_id));
    return to_json(purged_status_view(stored.summary));
  };
  reads_.request(kAnyThread, read, [request](Result<std::string> text) {
    request.reply.send_read(std::move(text), http_status_of(request));
  });
}

}  // namespace perdure
