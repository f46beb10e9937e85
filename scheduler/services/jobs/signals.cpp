#include "scheduler/services/jobs/signals.hpp"

#include <fmt/core.h>

#include <charconv>

#include "engine/base/text.hpp"
#include "engine/calls/render_wait.hpp"
#include "scheduler/commands/masking.hpp"
#include "scheduler/services/jobs/expiring_metadata.hpp"
#include "scheduler/services/jobs/wait_records.hpp"

namespace perdure {
namespace {

// Its subject is a queue, and perhaps a run and the number of its wait there.
constexpr const char* kSignalJob = "signal";

std::string turn_of_queue(const std::string& queue) { return "signal/" + queue; }

Result<void> check_signal_request(const SignalRequest& request) {
  const auto refuse = [](std::string message) { return Error{errors::kUsage, std::move(message)}; };
  if (const Result<void> address = check_signal(request.address); !address)
    return refuse(address.error().message);
  if (request.id.size() > Limits::kKeyBytes)
    return refuse(fmt::format("a signal's id may have {} bytes at most", Limits::kKeyBytes));
  if (request.keep <= Duration::zero() || request.keep > kSignalsKeptAtMost)
    return refuse(fmt::format("a signal can be kept for any time above zero, up to {}",
                              format_duration(kSignalsKeptAtMost)));
  if (to_json(request.payload).size() <= Limits::kSignalBytes) return {};
  return Error{
      errors::kPayloadTooLarge,
      fmt::format("a signal's payload may have {} MiB as JSON at most; send where the data is instead",
                  Limits::kSignalBytes / Limits::kMiB)};
}

}  // namespace

// A signal that has come, and is not stored yet. If a waiter takes it at once, it never is.
struct Signals::Fresh {
  Signal signal;
  Duration keep{};
  Done done;
  std::string taker;  // The run of the waiter that it is for, if there is one.
  bool is_taken = false;
};

Signals::Signals(Runtime& runtime, Jobs& jobs, Turns& turns) : runtime_(runtime), jobs_(jobs), turns_(turns) {
  jobs_.handle(kSignalJob,
               [this](const std::string& subject, const JobDone& done) { do_job(subject, done); });
}

void Signals::send(SignalRequest request, Done done) {
  // Which run it is for is not known yet, so the secrets of the whole folder count.
  const Environment::Snapshot variables = runtime_.environment().snapshot();
  Dag any_dag;
  any_dag.secret_names.api_keys.assign(variables->folder_secrets.begin(), variables->folder_secrets.end());
  request.address.key = runtime_.operators().mask(any_dag, std::move(request.address.key));
  if (const Result<void> allowed = check_signal_request(request); !allowed) return done(allowed.error());
  mask_value(runtime_.operators(), any_dag, request.payload);
  const auto fresh =
      std::make_shared<Fresh>(Fresh{{request.address, std::move(request.payload),
                                     runtime_.operators().mask(any_dag, request.id), request.sender},
                                    request.keep});
  runtime_.begin_job();
  turns_.take(turn_of_queue(queue_of(request.address)),
              [this, fresh, done = std::move(done)](const std::function<void()>& end_turn) {
                fresh->done = [this, done, end_turn](Result<SignalReceipt> receipt) {
                  done(std::move(receipt));
                  end_turn();
                  runtime_.when_durable([this] { runtime_.end_job(); });
                };
                admit(fresh);
              });
}

void Signals::admit(const FreshPtr& fresh) {
  struct Earlier {
    bool has_id = false;
    std::optional<Timestamp> last;
  };
  const std::string queue = queue_of(fresh->signal.address);
  const auto read = [queue, id_row = fresh->signal.id.empty() ? "" : id_row_of(fresh->signal)](
                        const Store& store) -> Result<Earlier> {
    PERDURE_ASSIGN(const auto id, id_row.empty() ? std::optional<std::string>() : store.metadata(id_row));
    PERDURE_ASSIGN(const auto last, read_last_signal_time(store, queue));
    return Earlier{id.has_value(), last};
  };
  runtime_.read_store(read, [this, fresh, queue](const Result<Earlier>& earlier) {
    if (!earlier) return fresh->done(earlier.error());
    if (earlier->has_id) return fresh->done(SignalReceipt{SignalReceipt::State::kDuplicate});
    Signal& signal = fresh->signal;
    signal.received_at = std::max(runtime_.loop().now(), earlier->last.value_or(Timestamp()) + Duration(1));
    signal.expires_at = signal.received_at + fresh->keep;
    match(queue, fresh, [this, fresh, queue](const JobResult& result) {
      if (fresh->is_taken) return;
      const Signal& kept = fresh->signal;
      put_expiring(runtime_, row_of(kept), stored_form_of(kept), kept.expires_at);
      if (result.kind != JobResult::Kind::kDone) jobs_.request(kSignalJob, queue);
      accept(*fresh, {SignalReceipt::State::kKept, fresh->taker, kept.expires_at});
    });
  });
}

void Signals::accept(const Fresh& fresh, SignalReceipt receipt) {
  const Signal& signal = fresh.signal;
  if (!signal.id.empty())
    put_expiring(runtime_, id_row_of(signal), true,
                 std::max(signal.expires_at, signal.received_at + kSignalIdsKeptFor));
  fresh.done(std::move(receipt));
}

// Delivers until no waiter has a signal, or the fresh one has been taken.
void Signals::match(const std::string& queue, const FreshPtr& fresh, const JobDone& done) {
  const auto read = [queue, now = runtime_.loop().now(),
                     time = fresh ? std::optional(fresh->signal.received_at) : std::nullopt](
                        const Store& store) { return read_next_match(store, queue, now, time); };
  runtime_.read_store(read, [this, queue, fresh, done](const Result<std::optional<SignalMatch>>& found) {
    if (!found) return done({JobResult::Kind::kFailed, found.error().message});
    if (!*found) return done({});
    if (fresh) fresh->taker = (*found)->kept ? "" : (*found)->waiter.run_id;
    if (fresh && !jobs_.are_done_here()) return done({JobResult::Kind::kElsewhere});
    deliver(queue, **found, fresh, done);
  });
}

void Signals::deliver(const std::string& queue, const SignalMatch& found, const FreshPtr& fresh,
                      const JobDone& done) {
  const Signal& signal = found.kept ? *found.kept : fresh->signal;
  const auto then = [this, queue, waiter = found.waiter, fresh, done, row = found.kept ? row_of(signal) : "",
                     expires_at = signal.expires_at](const Result<CommandOutcome>& outcome) {
    if (!outcome) {
      runtime_.write(metadata_write(waiter.row, nullptr));  // Its wait has ended, or its run is gone.
      if (fresh) fresh->taker.clear();
    } else if (row.empty()) {
      fresh->is_taken = true;
      accept(*fresh, {SignalReceipt::State::kDelivered, waiter.run_id});
      return done({});
    } else {
      drop_expiring(runtime_, row, expires_at);
    }
    match(queue, fresh, done);
  };
  jobs_.execute({found.waiter.run_id, signal.sender,
                 SignalCommand{found.waiter.wait, ReceivedSignal{signal.payload, signal.id}}},
                done, then);
}

void Signals::do_job(const std::string& subject, const JobDone& done) {
  const std::vector<std::string> parts = split(subject, ' ');
  turns_.take(turn_of_queue(parts.front()), [this, parts, done](const std::function<void()>& end_turn) {
    const JobDone finish = [done, end_turn](const JobResult& result) {
      end_turn();
      done(result);
    };
    match(parts.front(), nullptr, [this, parts, finish](const JobResult& result) {
      if (result.kind != JobResult::Kind::kDone || parts.size() < 3) return finish(result);
      SignalCommand none;
      std::from_chars(parts[2].data(), parts[2].data() + parts[2].size(), none.wait);
      jobs_.execute({parts[1], {}, none}, finish,
                    [finish](const Result<CommandOutcome>& /*outcome*/) { finish({}); });
    });
  });
}

void Signals::request_look(const Run& run, const EventWait& wait) {
  jobs_.request(kSignalJob,
                fmt::format("{} {} {}", queue_of(*wait.began.target.as<SignalWait>()), run.id, wait.number));
}

// Only a daemon looks for the jobs that a dead process left.
void Signals::on_driven(const Run& run) {
  if (runtime_.keeps_time() || run.open_event_waits == 0) return;
  for (const EventWait& wait : run.event_waits) {
    if (wait.is_in_progress() && wait.began.target.as<SignalWait>() != nullptr) request_look(run, wait);
  }
}

std::function<void()> Signals::on_decided(const Run& run, std::span<const Record> records,
                                          std::uint64_t /*sequence*/) {
  for (const EventWait* wait : waits_moved_by(run, records)) {
    if (wait->began.target.as<SignalWait>() == nullptr) continue;
    runtime_.write(metadata_write(waiter_row_of(run, *wait), wait->end ? Json() : stored_form_of(*wait)));
    if (!wait->end) request_look(run, *wait);
  }
  return {};
}

}  // namespace perdure
