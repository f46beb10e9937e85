#include "operators/live/live_operators.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <optional>
#include <unordered_map>

#include "operators/descriptor_shares.hpp"
#include "operators/http/http_call.hpp"
#include "operators/mcp/client.hpp"
#include "operators/models/model_client.hpp"
#include "operators/process/process_call.hpp"
#include "operators/secrets/mask.hpp"
#include "operators/semaphore.hpp"
#include "operators/side_work.hpp"

namespace perdure {
namespace {

std::size_t count_server_commands(const Dag& dag) {
  const auto count = std::ranges::count_if(dag.tools, [](const auto& tool) {
    return tool.second.mcp && std::holds_alternative<ProcessDef>(tool.second.target);
  });
  return std::max<std::size_t>(static_cast<std::size_t>(count), 1);
}

class LiveOperators final : public Operators {
 public:
  LiveOperators(AsioLoop& loop, std::shared_ptr<Environment> environment,
                std::vector<std::string> store_credentials)
      : loop_(loop),
        environment_(std::move(environment)),
        store_credentials_(std::move(store_credentials)),
        shares_(descriptor_shares()) {}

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
    const ChildKind kind = call.access || call.inherits_as_task ? ChildKind::kTask : ChildKind::kTool;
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
  using TaskOfRun = std::pair<std::string, std::string>;

  // A task takes the permit for all the MCP servers that it may start, and keeps it until it closes them. If
  // it took one for each in turn, tasks with one of their two servers could wait for each other for ever.
  struct Servers {
    explicit Servers(Semaphore& semaphore) : permit(semaphore) {}

    Permit permit;
    std::vector<CallId> waiting;
  };

  struct Entry {
    explicit Entry(EventLoop& loop) : delay(loop) {}

    ToolCall call;  // These seven serve tool calls only.
    ChildKind kind = ChildKind::kTool;
    LogSink log;
    std::function<void(ToolReply)> done;
    ScopedTimer delay;
    std::optional<Permit> permit;
    std::optional<TaskOfRun> closes_servers_of;
    std::unique_ptr<Operation> operation;  // Null while the call waits.
    EventLoop::Job answer;                 // Set once the call has concluded.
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
      entry.delay.start(delay, [this, id] { queue(id); });
    } else {
      queue(id);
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

  // Until its turn comes, a call has not left and its timeout has not begun.
  void queue(CallId id) {
    Entry& entry = calls_.at(id);
    const ToolCall& call = entry.call;
    const auto go = [this, id] { send(id); };
    if (call.mcp && call.mcp->action == McpRequest::Action::kClose) {
      entry.closes_servers_of.emplace(call.run_id, call.task_id);
      go();
    } else if (std::holds_alternative<HttpTarget>(call.target)) {
      // An MCP server may ask something back while its reply is open.
      entry.permit.emplace(http_.requests()).acquire(call.mcp ? 2 : 1, go);
    } else if (call.mcp) {
      queue_for_servers(id, call);
    } else {
      entry.permit.emplace(commands_).acquire(1, go);
    }
  }

  void queue_for_servers(CallId id, const ToolCall& call) {
    const auto [place, is_new] = servers_.try_emplace({call.run_id, call.task_id}, mcp_servers_);
    Servers& servers = place->second;
    if (!is_new && !servers.permit.is_waiting()) return send(id);
    servers.waiting.push_back(id);
    if (!is_new) return;
    servers.permit.acquire(count_server_commands(*call.dag), [this, &servers] {
      for (const CallId waiter : std::exchange(servers.waiting, {})) {
        if (unanswered(waiter) != nullptr) send(waiter);
      }
    });
  }

  void send(CallId id) {
    Entry& entry = calls_.at(id);
    ToolCall call = std::move(entry.call);
    if (call.mcp) {
      entry.operation = mcp_.start(std::move(call), environment_->snapshot(), entry.log, conclusion_of(id));
    } else if (std::holds_alternative<HttpTarget>(call.target)) {
      entry.operation = start_http_call(loop_, *readers_, http_, std::move(call), environment_->snapshot(),
                                        conclusion_of(id));
    } else {
      entry.operation =
          start_process_call(loop_, *readers_, *files_, watchdog_, std::move(call), environment_->snapshot(),
                             {entry.kind, store_credentials_}, entry.log, conclusion_of(id));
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
    entry->permit.reset();
    conclusion_of(id)(stopped_before_sending(), {});
  }

  void answer(CallId id, EventLoop::Job job) {
    calls_.at(id).answer = std::move(job);
    loop_.post([this, id, alive = std::weak_ptr(alive_)] {
      if (alive.expired()) return;
      const auto node = calls_.extract(id);
      Entry& entry = node.mapped();
      entry.operation.reset();
      entry.permit.reset();
      if (entry.closes_servers_of) servers_.erase(*entry.closes_servers_of);
      entry.answer();
    });
  }

  AsioLoop& loop_;
  std::shared_ptr<Environment> environment_;
  std::vector<std::string> store_credentials_;
  DescriptorShares shares_;
  // Few, since each reply that is being parsed takes many times its size in memory.
  std::unique_ptr<SideWork> readers_ = make_side_threads(loop_, 2);
  std::unique_ptr<SideWork> files_ =
      make_side_threads(loop_, 1);  // Commands start in the order of their calls.
  Semaphore commands_{loop_, shares_.commands};
  Semaphore mcp_servers_{loop_, shares_.mcp_servers};
  HttpClient http_{loop_, shares_};
  ModelClient models_{loop_, *readers_, http_, *environment_};
  Watchdog watchdog_;
  McpClient mcp_{loop_, *readers_, http_, watchdog_};
  std::map<TaskOfRun, Servers> servers_;
  CallId last_id_ = 0;
  std::unordered_map<CallId, Entry> calls_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

// Under the usual limit of 1,024, calls would soon have to queue. Children inherit the limit, and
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

std::unique_ptr<Operators> make_embedded_operators(AsioLoop& loop, std::shared_ptr<Environment> environment) {
  return std::make_unique<LiveOperators>(loop, std::move(environment), std::vector<std::string>());
}

}  // namespace perdure
