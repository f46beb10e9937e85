#include "scheduler/services/folder/folder_watcher.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "scheduler/services/folder/folder_events.hpp"

namespace perdure {

struct FolderWatcher::State : std::enable_shared_from_this<State> {
  using Clock = std::chrono::steady_clock;

  // A save or a checkout is many events. The scan waits for a lull in them, but not for ever.
  static constexpr std::chrono::milliseconds kLull{50};
  static constexpr std::chrono::seconds kLongestDelay{1};
  static constexpr std::chrono::seconds kBlindInterval{5};

  EventLoop* loop = nullptr;
  std::unique_ptr<FolderScanner> scanner;
  std::function<void(FolderChange)> on_change;
  FolderEvents events;
  std::string fault;
  Descriptor wake;
  std::atomic<bool> stopping = false;
  std::thread thread;

  FolderChange scan() {
    events.begin_scan();
    FolderChange change = scanner->scan(&events);
    events.end_scan();
    return change;
  }

  // Whether something that calls for a scan happened before `until`. It may also give up early.
  bool hears_something(std::optional<Clock::time_point> until) {
    std::array<pollfd, 2> waited{{{wake.number(), POLLIN, 0}, {events.descriptor(), POLLIN, 0}}};
    int timeout = -1;
    if (until) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(*until - Clock::now());
      timeout = std::max(0, static_cast<int>(left.count()));
    }
    if (::poll(waited.data(), waited.size(), timeout) <= 0) return false;
    eventfd_t count = 0;
    if (waited[0].revents != 0) return ::eventfd_read(wake.number(), &count) == 0;
    return events.take_events();
  }

  void wait_until_a_scan_is_due() {
    std::optional<Clock::time_point> due;
    std::optional<Clock::time_point> latest;
    if (!events.complete()) due = Clock::now() + kBlindInterval;
    while (!stopping && (!due || Clock::now() < *due)) {
      if (!hears_something(due)) continue;
      if (!latest) latest = Clock::now() + kLongestDelay;
      due = std::min<Clock::time_point>(Clock::now() + kLull, *latest);
    }
  }

  void run() {
    for (wait_until_a_scan_is_due(); !stopping; wait_until_a_scan_is_due()) {
      FolderChange change = scan();
      const bool same_fault = std::exchange(fault, change.fault) == change.fault;
      if (same_fault && change.changed.empty() && change.removed.empty() && change.unreadable.empty())
        continue;
      loop->post([weak = weak_from_this(), found = std::move(change)]() mutable {
        if (const auto state = weak.lock(); state && !state->stopping) state->on_change(std::move(found));
      });
    }
  }

  // The thread is born with every signal blocked, so that each goes to a thread that expects it.
  std::error_code start_thread() {
    sigset_t all;
    sigset_t before;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &before);
    std::error_code error;
    try {
      thread = std::thread([this] { run(); });
    } catch (const std::system_error& failure) {
      error = failure.code();
    }
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return error;
  }
};

Result<std::unique_ptr<FolderWatcher>> FolderWatcher::start(EventLoop& loop,
                                                            std::unique_ptr<FolderScanner> scanner,
                                                            std::function<void(FolderChange)> on_change) {
  const auto refusal = [](const std::error_code& error) {
    return Error{
        errors::kConfiguration,
        fmt::format("cannot watch the folder of DAGs: {}; check the limits on open files and threads",
                    error.message())};
  };
  auto state = std::make_shared<State>();
  state->loop = &loop;
  state->scanner = std::move(scanner);
  state->on_change = std::move(on_change);
  state->wake = Descriptor(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!state->wake) return refusal({errno, std::generic_category()});
  FolderChange first = state->scan();
  state->fault = first.fault;
  state->on_change(std::move(first));
  if (const std::error_code error = state->start_thread()) return refusal(error);
  return std::unique_ptr<FolderWatcher>(new FolderWatcher(std::move(state)));
}

FolderWatcher::FolderWatcher(std::shared_ptr<State> state) : state_(std::move(state)) {}

FolderWatcher::~FolderWatcher() {
  state_->stopping = true;
  rescan();
  state_->thread.join();
}

void FolderWatcher::rescan() { ::eventfd_write(state_->wake.number(), 1); }

}  // namespace perdure
