#include "operators/live/live_operators.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <unordered_map>

#include "operators/http/http_call.hpp"
#include "operators/mcp/client.hpp"
#include "operators/models/model_client.hpp"
#include "operators/process/process_call.hpp"
#include "operators/secrets/mask.hpp"

namespace perdure {
namespace {

class LiveOperators final : public Operators {
 public:
  LiveOperators(AsioLoop& loop, std::shared_ptr<Environment> environment,
                std::vector<std::string> store_credentials)
      : loop_(loop),
        environment_(std::move(environment)),
        store_credentials_(std::move(store_credentials)),
        http_(loop) {}

  CallId ask(ModelCall call, std::function<void(ModelReply)> done) override {
    const CallId id = ++last_id_;
    Entry& entry = calls_.try_emplace(id, loop_).first->second;
    auto conclude = [this, id, done = std::move(done)](ModelReply reply) mutable {
      answer(id, [done = std::move(done), reply = std::move(reply)]() mutable { done(std::move(reply)); });
    };
    entry.operation = models_.ask(std::move(call), std::move(conclude));
    return id;
  }

  CallId call(ToolCall call, LogSink log, std::function<void(ToolReply)> done) override {
    const ChildKind kind = call.hosting || call.inherits_as_task ? ChildKind::kTask : ChildKind::kTool;
    return enter(std::move(call), kind, std::move(log), std::move(done));
  }

  CallId notify(ToolCall notification, bool task_started_run, std::function<void(ToolReply)> done) override {
    const ChildKind kind = task_started_run ? ChildKind::kConfinedNotification : ChildKind::kNotification;
    return enter(std::move(notification), kind, [](const std::string& /*log*/) {}, std::move(done));
  }

  void wind_down(CallId call) override { stop(call, &Operation::wind_down); }
  void kill(CallId call) override { stop(call, &Operation::kill); }

  std::string mask(const Dag& dag, std::string text) const override {
    return mask_of(dag).apply_to_json_text(std::move(text));
  }

 private:
  struct Entry {
    explicit Entry(EventLoop& loop) : delay(loop) {}

    ToolCall call;  // These five serve tool calls only.
    ChildKind kind = ChildKind::kTool;
    LogSink log;
    std::function<void(ToolReply)> done;
    ScopedTimer delay;
    std::unique_ptr<Operation> operation;  // Null while the call waits.
    bool holds_process_slot = false;
    EventLoop::Job answer;  // Set once the call has concluded.
  };

  SecretMask mask_of(const Dag& dag) const { return {dag.secret_names, *environment_->snapshot()}; }

  CallId enter(ToolCall call, ChildKind kind, LogSink log, std::function<void(ToolReply)> done) {
    const CallId id = ++last_id_;
    Entry& entry = calls_.try_emplace(id, loop_).first->second;
    const Duration delay = call.delay;
    entry.call = std::move(call);
    entry.kind = kind;
    entry.log = std::move(log);
    entry.done = std::move(done);
    if (delay > Duration::zero()) {
      entry.delay.start(delay, [this, id] { send(id); });
    } else {
      send(id);
    }
    return id;
  }

  Entry* unanswered(CallId id) {
    const auto found = calls_.find(id);
    return found == calls_.end() || found->second.answer ? nullptr : &found->second;
  }

  Operation::ConcludeTool conclusion_of(CallId id) {
    return [this, id](ToolReply reply, std::string last_log) {
      Entry& entry = calls_.at(id);
      answer(id, [&entry, reply = std::move(reply), last_log = std::move(last_log)]() mutable {
        if (!last_log.empty()) entry.log(std::move(last_log));
        entry.done(std::move(reply));
      });
    };
  }

  void send(CallId id) {
    Entry& entry = calls_.at(id);
    if (entry.call.mcp) {
      entry.operation =
          mcp_.start(std::move(entry.call), environment_->snapshot(), entry.log, conclusion_of(id));
    } else if (std::holds_alternative<HttpTarget>(entry.call.target)) {
      entry.operation =
          start_http_call(loop_, http_, std::move(entry.call), environment_->snapshot(), conclusion_of(id));
    } else {
      process_queue_.push_back(id);
      start_queued_processes();
    }
  }

  void start_queued_processes() {
    for (; processes_ < Limits::kChildProcesses && !process_queue_.empty(); process_queue_.pop_front()) {
      const CallId id = process_queue_.front();
      Entry* entry = unanswered(id);
      if (entry == nullptr) continue;
      ++processes_;
      entry->holds_process_slot = true;
      entry->operation =
          start_process_call(loop_, watchdog_, std::exchange(entry->call, {}), *environment_->snapshot(),
                             {entry->kind, store_credentials_}, entry->log, conclusion_of(id));
    }
  }

  void stop(CallId id, void (Operation::*how)()) {
    Entry* entry = unanswered(id);
    if (entry == nullptr) return;
    if (entry->operation) {
      (*entry->operation.*how)();
      return;
    }
    entry->delay.cancel();
    const Failure stopped{FailureClass::kTransient, errors::kWorkerLost,
                          "the call was stopped before it was sent"};
    conclusion_of(id)({Delivery::kNotSent, {}, stopped}, {});
  }

  void answer(CallId id, EventLoop::Job job) {
    calls_.at(id).answer = std::move(job);
    loop_.post([this, id, alive = std::weak_ptr(alive_)] {
      if (alive.expired()) return;
      const auto node = calls_.extract(id);
      Entry& entry = node.mapped();
      entry.operation.reset();
      if (entry.holds_process_slot) --processes_;
      entry.answer();
      // Only now, as the answer may make the caller withdraw calls that are queued.
      if (!alive.expired()) start_queued_processes();
    });
  }

  AsioLoop& loop_;
  std::shared_ptr<Environment> environment_;
  std::vector<std::string> store_credentials_;
  HttpClient http_;
  ModelClient models_{loop_, http_, *environment_};
  Watchdog watchdog_;
  McpClient mcp_{loop_, http_, watchdog_};
  CallId last_id_ = 0;
  std::unordered_map<CallId, Entry> calls_;
  std::deque<CallId> process_queue_;
  std::size_t processes_ = 0;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

// Each child takes up to five descriptors, so the usual 1,024 are too few. Children inherit the limit, and
// some programs slow down in proportion to it, so it is not raised all the way.
void raise_descriptor_limit() {
  constexpr rlim_t kWanted = 65'536;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= kWanted) return;
  limit.rlim_cur = std::min(limit.rlim_max, kWanted);
  setrlimit(RLIMIT_NOFILE, &limit);
}

Result<void> keep_exit_codes() {
  struct sigaction action{};
  sigaction(SIGCHLD, nullptr, &action);
  if (action.sa_handler != SIG_IGN || std::signal(SIGCHLD, SIG_DFL) != SIG_ERR) return {};
  return Error{errors::kConfiguration, "SIGCHLD is ignored, so commands' exit codes would be lost"};
}

}  // namespace

Result<std::unique_ptr<Operators>> make_live_operators(AsioLoop& loop,
                                                       std::shared_ptr<Environment> environment,
                                                       std::vector<std::string> store_credentials) {
  raise_descriptor_limit();
  PERDURE_TRY(keep_exit_codes());
  return std::unique_ptr<Operators>(
      std::make_unique<LiveOperators>(loop, std::move(environment), std::move(store_credentials)));
}

std::unique_ptr<Operators> make_guest_operators(AsioLoop& loop, std::shared_ptr<Environment> environment) {
  return std::make_unique<LiveOperators>(loop, std::move(environment), std::vector<std::string>());
}

}  // namespace perdure
