#include "scheduler/host/host.hpp"

#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "journal/group_commit.hpp"
#include "operators/live/live_operators.hpp"
#include "operators/process/inheritance.hpp"
#include "scheduler/api/router.hpp"
#include "scheduler/host/shared_store.hpp"
#include "scheduler/http/server.hpp"
#include "scheduler/services/store_owner.hpp"
#include "scheduler/workers/step_endpoint.hpp"

namespace perdure {
namespace {

// For the runtime, and as many for requests. On PostgreSQL each may come to have a connection.
constexpr std::size_t kSideThreads = 4;

// Not a future: ThreadSanitizer holds back the signals of a thread that waits on one.
class Milestone {
 public:
  void reach() {
    const std::scoped_lock lock(mutex_);
    reached_ = true;
    changed_.notify_all();
  }

  bool is_reached() {
    const std::scoped_lock lock(mutex_);
    return reached_;
  }

  void wait() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return reached_; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool reached_ = false;
};

// A closed terminal is a stop too, unless nohup said to pass it over.
std::vector<int> signals_to_catch(bool is_daemon) {
  struct sigaction hang_up{};
  ::sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler == SIG_IGN && !is_daemon) return {SIGINT, SIGTERM};
  return {SIGINT, SIGTERM, SIGHUP};
}

Result<std::unique_ptr<Store>> open_store_for(const HostOptions& options) {
  if (options.store_url.empty()) return open_store_in(options.data_directory);
  const MemberKind kind = options.daemon       ? MemberKind::kDaemon
                          : options.takes_work ? MemberKind::kWorker
                                               : MemberKind::kReader;
  return open_postgres_store(
      {options.store_url, kind, options.daemon ? options.daemon->lease : kDefaultLease});
}

}  // namespace

// In the order of their making; each may use those before it.
struct Host::Parts {
  AsioLoop loop;
  std::shared_ptr<Environment> environment = Environment::of_process();
  std::unique_ptr<Store> store;
  std::unique_ptr<GroupCommit> committer;
  std::unique_ptr<Operators> operators;
  std::unique_ptr<Runtime> runtime;
  std::unique_ptr<StepEndpoint> step_endpoint;
  std::unique_ptr<Service> service;
  std::unique_ptr<Router> router;
  std::unique_ptr<HttpServer> server;
  std::unique_ptr<SideReader> side_reader;
  std::unique_ptr<SideReader> maintenance_thread;
  std::unique_ptr<Daemon> daemon;
  OwnSocket socket;
  Milestone stop;
  std::optional<Error> loss;  // Of the lease, before any signal.
  std::thread thread;
  bool failed = false;
  bool closing = false;

  // The runtime will never be idle, nor answer a client.
  void take_failure() {
    failed = true;
    server->shut_down([] {});
    if (closing) loop.stop();
  }

  void take_loss(const Error& error) {
    loss = error;
    exit_on_stop_signals();
    take_failure();
    stop.reach();
  }

  Result<void> listen(const HostOptions& options) {
    if (options.store_url.empty()) {
      forget_shared_store(options.data_directory);
      socket.path = socket_path_in(options.data_directory);
      return server->listen_local(socket.path);
    }
    PERDURE_ASSIGN(socket, listen_beside_shared_store(*server, options.daemon ? options.data_directory : ""));
    if (socket.is_in_folder) {
      PERDURE_ASSIGN(const std::string place, describe_postgres_url(options.store_url));
      return note_shared_store(options.data_directory, place);
    }
    if (options.daemon) {
      options.daemon->log->write(LogLevel::kWarning, "socket",
                                 "another process serves " + options.data_directory +
                                     ", so commands reach this one only with --store or --server");
    }
    return {};
  }

  void close_when_done() {
    service->notifier.when_done([this] {
      if (!service->maintenance.is_idle()) {
        service->maintenance.when_finished([this] { close_when_done(); });
        return;
      }
      service->takes_work = false;
      service->notifier.stop([this] {
        router->stop_waiting_for_others();
        service->events.flush();
        server->shut_down([this] { loop.stop(); });
      });
    });
  }

  void take_signal(int signal, const std::function<void(bool again)>& tell) {
    const bool again = runtime->draining();
    if (loss && signal != SIGHUP) std::_Exit(EXIT_SUCCESS);  // It would come back up.
    if (signal == SIGHUP && daemon) daemon->reload();
    // When a terminal closes, it and the shell each send one.
    if (signal == SIGHUP && (daemon || again)) return;
    const bool only_follows =
        !daemon && runtime->coordinator().is_shared() && runtime->dispatcher().unfinished_runs() == 0;
    if (tell && !only_follows) tell(again);
    runtime->drain(again);
    service->notifier.drain(again);
    if (!again) stop.reach();
  }
};

void exit_on_stop_signals() {
  for (const int stop : {SIGINT, SIGTERM}) std::signal(stop, [](int) { std::_Exit(EXIT_SUCCESS); });
  std::signal(SIGHUP, SIG_IGN);
}

Result<std::unique_ptr<Host>> Host::open(const HostOptions& options, std::optional<Embedding> embedding) {
  const bool has_folder = !embedding || !embedding->store;
  auto parts = std::make_unique<Parts>();
  AsioLoop& loop = parts->loop;
  PERDURE_ASSIGN(parts->store, has_folder ? open_store_for(options) : std::move(embedding->store));
  PERDURE_TRY(check_not_in_transit(*parts->store, options.takes_work));
  PERDURE_ASSIGN(const ProcessRank owner_rank,
                 has_folder ? settle_owner_rank(*parts->store, options.takes_work) : own_rank());
  if (options.daemon && own_rank() < owner_rank)
    return refusal_of_descendant("start the daemon from a terminal or a service manager");
  parts->committer = std::make_unique<GroupCommit>(
      *parts->store, [&loop](EventLoop::Job job) { loop.post(std::move(job)); });
  RuntimeOptions runtime = options.runtime;
  if (embedding) {
    parts->environment = embedding->environment;
    parts->operators = embedding->make_operators(loop);
    runtime.runs_dags = false;
    runtime.on_fatal = [&host = *parts, tell = options.runtime.on_fatal](const Error& error) {
      tell(error);
      host.take_failure();
    };
  } else {
    PERDURE_ASSIGN(parts->operators,
                   make_live_operators(loop, parts->environment,
                                       options.store_url.empty() ? std::vector<std::string>()
                                                                 : postgres_credential_variables()));
  }
  if (const Membership* membership = parts->store->membership(); membership != nullptr && options.daemon) {
    runtime.on_fatal = [&host = *parts, membership, end = options.runtime.on_fatal](const Error& error) {
      if (membership->has_lease() || !host.server || host.runtime->draining()) end(error);
      host.take_loss(error);
    };
  }
  runtime.environment = parts->environment;
  runtime.make_side_work = [](EventLoop& own) { return make_side_threads(own, kSideThreads); };
  parts->runtime = std::make_unique<Runtime>(loop, *parts->store, *parts->committer, *parts->operators,
                                             std::move(runtime));
  parts->runtime->steer([](Dispatcher& dispatcher) { dispatcher.size_machine(descriptor_shares()); });
  if (const Membership* membership = parts->store->membership()) {
    // A call can leave long after its dispatch, once it has connected or has had its turn.
    loop.before_each_job([&guarded = *parts->runtime] {
      if (!guarded.has_failed()) guarded.coordinator().check_lease();
    });
    loop.send_only_while([membership] { return membership->has_lease(); });
  }
  parts->step_endpoint = std::make_unique<StepEndpoint>(loop, *parts->runtime);
  parts->service = std::make_unique<Service>(*parts->runtime);
  parts->service->is_daemon =
      embedding.has_value();  // It outlives the commands, so they need not wait for runs.
  parts->service->takes_work = options.takes_work;
  parts->side_reader = std::make_unique<SideReader>(loop, *parts->store, kSideThreads);
  parts->service->reads.threads = parts->side_reader.get();
  parts->maintenance_thread = std::make_unique<SideReader>(loop, *parts->store);
  parts->service->maintenance.thread = parts->maintenance_thread.get();
  PERDURE_TRY(parts->service->load());
  parts->router = std::make_unique<Router>(*parts->service, owner_rank);
  parts->server = make_http_server(loop, *parts->router);
  if (has_folder) PERDURE_TRY(parts->listen(options));
  if (options.takes_work && !embedding) {
    parts->service->notifier.start(options.runtime.grace, options.on_notify_trouble);
    loop.on_signals(
        signals_to_catch(options.daemon.has_value()),
        [&host = *parts, tell = options.on_signal](int signal) { host.take_signal(signal, tell); });
  }
  if (options.daemon) {
    parts->daemon = std::make_unique<Daemon>(*options.daemon, *parts->service, *parts->environment);
    PERDURE_TRY(parts->daemon->start(*parts->server));
  }
  parts->thread = std::thread([&loop] { loop.run(); });
  return std::unique_ptr<Host>(new Host(std::move(parts)));
}

Host::Host(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Host::~Host() {
  Parts& parts = *parts_;
  parts.loop.post([&parts] {
    if (parts.loss) {  // A signal may have been caught just before, and must have its turn.
      parts.loop.at(parts.loop.now() + std::chrono::milliseconds(20),
                    [&parts] { parts.loop.post([&parts] { parts.loop.stop(); }); });
      return;
    }
    parts.closing = true;
    if (parts.failed) parts.loop.stop();
    parts.close_when_done();
  });
  parts.thread.join();
}

Result<void> Host::wait_for_stop() const {
  parts_->stop.wait();
  return parts_->loss ? *parts_->loss : Result<void>();
}

bool Host::is_stopping() const { return parts_->stop.is_reached(); }

const std::string& Host::socket_path() const { return parts_->socket.path; }

std::string Host::url() const { return parts_->daemon ? parts_->daemon->url() : ""; }

void Host::wait_until_done() const {
  const auto done = std::make_shared<Milestone>();
  parts_->loop.post([this, done] { parts_->service->notifier.when_done([done] { done->reach(); }); });
  done->wait();
}

void Host::post(std::function<void(Service&)> job) const {
  parts_->loop.post([&service = *parts_->service, job = std::move(job)] { job(service); });
}

bool Host::is_own_thread() const { return parts_->thread.get_id() == std::this_thread::get_id(); }

const Store& Host::store() const { return *parts_->store; }

}  // namespace perdure
