#include "operators/process/process_call.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "engine/calls/not_text.hpp"
#include "engine/calls/render.hpp"
#include "operators/process/call_log.hpp"
#include "operators/process/child.hpp"
#include "operators/process/exit_report.hpp"
#include "operators/process/script.hpp"
#include "operators/secrets/kept_output.hpp"
#include "operators/secrets/mask.hpp"
#include "operators/side_sequence.hpp"

namespace perdure {
namespace {

class ProcessCall final : public Operation {
 public:
  ProcessCall(AsioLoop& loop, SideWork& threads, SideWork& files, Watchdog& watchdog, SecretMask mask,
              Operators::LogSink log, ConcludeTool conclude)
      : conclude_(std::move(conclude)),
        mask_(std::move(mask)),
        log_(loop, std::move(log)),
        timeout_(loop),
        child_(loop, watchdog,
               {.on_output = [this](std::string_view bytes) { take_output(bytes); },
                .on_errors = [this](std::string_view bytes) { take_errors(errors_mask_.feed(bytes)); },
                .on_end = [this](Child::Ending ending) { finish(ending); }}),
        starting_(loop, files),
        reading_(loop, threads) {}

  void start(ToolCall call, Environment::Snapshot variables, Inheritance inheritance) {
    const auto& given = std::get<ProcessTarget>(call.target);
    if (!given.argv.empty())
      name_ =
          abbreviate(mask_.apply(given.is_script ? interpreter_of(given) : show(given.argv.front())), 200);
    can_deny_effects_ = !given.is_script || can_deny_effects(given);
    log_output_ = call.log_output;
    keep_output_ = call.keep_output;
    parses_output_ = call.parses_output;
    if (call.output_use == OutputUse::kFile) file_name_ = call.file_name;
    starting_.run_aside(
        [this, held = std::move(call), snapshot = std::move(variables), inheritance]() -> EventLoop::Job {
          return [this, command = prepare(held, *snapshot, inheritance), timeout = held.timeout]() mutable {
            command ? spawn(*std::move(command), timeout) : refuse(command.error());
          };
        });
  }

  void kill() override {
    stop({FailureClass::kTransient, errors::kWorkerLost, "was stopped before it ended"});
  }

 private:
  Result<Command, Failure> prepare(const ToolCall& call, const Environment::Variables& variables,
                                   const Inheritance& inheritance) {
    const auto& given = std::get<ProcessTarget>(call.target);
    const Result<ProcessTarget, Failure> target = given.is_script ? script_.command_for(given) : given;
    if (!target) return target.error();
    auto command = prepare_command(call, *target, variables, inheritance);
    if (!command) return permanent(command.error());
    return *std::move(command);
  }

  void spawn(Command command, std::optional<Duration> timeout) {
    if (stop_reason_) {
      conclude_(stopped_before_sending(), {});
    } else if (const auto started = child_.start(command); !started) {
      starting_.run_aside(
          [this, refused = std::move(command), error = started.error().number]() -> EventLoop::Job {
            return [this, failure = explain_refusal(refused, error)] { refuse(failure); };
          });
    } else if (timeout) {
      timeout_.start(*timeout, [this, limit = *timeout] {
        stop({FailureClass::kTransient, errors::kTimeout, "timed out after " + format_duration(limit)});
      });
    }
  }

  void refuse(Failure failure) {
    failure.message = mask_.apply(fmt::format("cannot run \"{}\": {}", name_, failure.message));
    conclude_({Delivery::kNotSent, {}, std::move(failure)}, {});
  }

  void stop(Failure reason) {
    if (!stop_reason_) stop_reason_ = std::move(reason);
    child_.stop();
  }

  void take_output(std::string_view bytes) {
    if (log_output_ && !log_.is_cut()) log_.append(output_mask_.feed(bytes));
    if (!keep_output_) return;
    if (output_.size() + bytes.size() <= Limits::kPayloadBytes) {
      output_ += bytes;
      return;
    }
    std::string().swap(output_);
    keep_output_ = false;
    overflowed_ = true;
    stop(permanent({errors::kPayloadTooLarge,
                    fmt::format("printed more than the limit of {} MiB; write large results to a file",
                                Limits::kPayloadBytes / Limits::kMiB)}));
  }

  void take_errors(std::string_view masked) {
    log_.append(masked);
    error_tail_.append(masked);
  }

  void finish(Child::Ending ending) {
    timeout_.cancel();
    ToolReply reply = stop_reason_ && (ending.stopped || overflowed_)
                          ? ToolReply{Delivery::kUnknown, {}, *stop_reason_}
                          : judge_exit(ending.status);
    if (reply.delivery == Delivery::kRefused && !can_deny_effects_) {
      reply.delivery = Delivery::kErrored;
      reply.failure.message += ", which speaks only for the command that gave it";
    }
    const bool killed = reply.delivery == Delivery::kUnknown;
    log_.append(killed ? output_mask_.cut_off() : output_mask_.finish());
    take_errors(killed ? errors_mask_.cut_off() : errors_mask_.finish());
    if (reply.delivery != Delivery::kSucceeded) {
      reply.failure.message =
          fmt::format("\"{}\" {}{}", name_, reply.failure.message, error_tail_.as_suffix());
    }
    reading_.run(output_.size(), [this, killed, judged = std::move(reply)]() mutable -> EventLoop::Job {
      if (file_name_ && judged.delivery == Delivery::kSucceeded) {
        judged = keep_output(OutputUse::kFile, std::exchange(output_, {}), *file_name_, "", mask_);
      } else {
        judged.output = masked_output(killed);
      }
      if (parses_output_) parse_output(judged);
      return [this, whole = std::move(judged)]() mutable { conclude_(std::move(whole), log_.take_rest()); };
    });
  }

  std::string masked_output(bool killed) {
    std::string output = std::exchange(output_, {});
    if (!killed) {
      const bool is_text = is_utf8(output);
      return note_replaced_bytes(mask_.apply_to_json_text(std::move(output)), is_text);
    }
    StreamMask whole(mask_);
    output = whole.feed(output);
    output += whole.cut_off();
    return output;
  }

  ConcludeTool conclude_;
  SecretMask mask_;
  StreamMask output_mask_{mask_};
  StreamMask errors_mask_{mask_};
  CallLog log_;
  ScopedTimer timeout_;
  std::string name_;
  std::string output_;
  std::optional<std::string> file_name_;
  ErrorTail error_tail_;
  bool can_deny_effects_ = true;
  bool log_output_ = false;
  bool keep_output_ = true;
  bool parses_output_ = false;
  bool overflowed_ = false;
  std::optional<Failure> stop_reason_;
  Script script_;
  Child child_;
  SideSequence starting_;
  SideSequence reading_;
};

}  // namespace

std::unique_ptr<Operation> start_process_call(AsioLoop& loop, SideWork& threads, SideWork& files,
                                              Watchdog& watchdog, ToolCall call,
                                              Environment::Snapshot variables, Inheritance inheritance,
                                              Operators::LogSink log, Operation::ConcludeTool conclude) {
  SecretMask mask(call.dag->secret_names, *variables);
  if (call.access) mask.add_api_key(call.access->token, "PERDURE_STEP_TOKEN");
  auto process = std::make_unique<ProcessCall>(loop, threads, files, watchdog, std::move(mask),
                                               std::move(log), std::move(conclude));
  process->start(std::move(call), std::move(variables), inheritance);
  return process;
}

}  // namespace perdure
