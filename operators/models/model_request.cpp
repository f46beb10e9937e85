#include "operators/models/model_request.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "engine/base/text.hpp"
#include "engine/calls/render.hpp"
#include "engine/expression/regex.hpp"
#include "operators/models/endpoint.hpp"
#include "operators/models/relayed.hpp"
#include "operators/models/reply_reader.hpp"
#include "operators/models/request_body.hpp"
#include "operators/side_sequence.hpp"

namespace perdure {
namespace {

// After a stream's last event. A body that is read to its end leaves the connection fit for the next request.
constexpr std::chrono::seconds kWaitForEndOfBody(1);

// From half a second, doubling up to eight, less up to a quarter so that callers fall out of step.
Duration request_backoff(unsigned failures) {
  thread_local std::minstd_rand random(std::random_device{}());
  const Duration::rep full = Duration(std::chrono::milliseconds(500)).count() << std::min(failures - 1, 4U);
  return Duration(std::uniform_int_distribution<Duration::rep>(full * 3 / 4, full)(random));
}

// In each API's stream the events with output have a delta. Those that only keep a connection open have none,
// or an empty one.
bool carries_output(std::string_view bytes) {
  static const Regex kDelta = *Regex::compile(R"("delta": ?("|\{ ?"))");
  return kDelta.found_in(bytes);
}

// A provider bills nothing for a request that never reached it, or that it refused with a status.
bool is_uncounted(const HttpOutcome& outcome, const ModelReply& reply) {
  if (!(outcome ? outcome->is_success() : outcome.error().sent)) return false;
  const auto* failure = std::get_if<Failure>(&reply.outcome);
  return reply.usage.tokens() == 0 || (failure != nullptr && failure->cause != FailureClass::kModelAtFault);
}

class ModelRequest final : public Operation {
 public:
  ModelRequest(EventLoop& loop, SideWork& threads, HttpClient& client, ModelQueues& queues,
               const Environment& environment, ModelCall call, ConcludeModel conclude)
      : loop_(loop),
        environment_(environment),
        transcript_(std::move(call.transcript)),
        endpoint_(model_endpoint(*transcript_)),
        conclude_(std::move(conclude)),
        on_text_(std::move(call.on_text)),
        before_retry_(std::move(call.before_retry)),
        ticket_(queues, provider_queue_of(*transcript_), transcript_->model->max_concurrency,
                [this](std::optional<Duration> pause) { pause ? turn_away(*pause) : leave_queue(); }),
        connection_(client.requests()),
        timer_(loop),
        exchange_(client),
        side_(loop, threads) {}

  void start() { ticket_.join(); }

  void wind_down() override {
    winding_down_ = true;
    if (!exchange_.is_under_way() && !side_.is_busy()) give_up();
  }

  void kill() override {
    wind_down();
    if (exchange_.is_under_way()) exchange_.kill();
  }

 private:
  // Of a streamed reply. Events are read as they come, but a large one is read beside the loop.
  struct StreamedReply {
    std::size_t bytes = 0;
    std::optional<HttpResponse> head;
    std::string unread;  // What has come while the reader was busy.
    bool wants_more = true;
    bool has_ended = false;
    bool has_shown_text = false;
  };

  void update_mask(const Environment::Variables& variables) {
    mask_ = SecretMask(transcript_->dag->secret_names, variables);
    const std::string key_variable(model_key_variable(*transcript_));
    mask_.add_api_key(variable_of(variables, key_variable), key_variable);
  }

  void encode() {
    const auto& relayed = transcript_->relayed;
    side_.run(relayed ? size_up_to_large(relayed->body) : unencoded_bytes(*transcript_),
              [this]() -> EventLoop::Job {
                if (transcript_->relayed) relayed_body_ = encode_relayed_request(*transcript_);
                const std::string_view body =
                    transcript_->relayed ? relayed_body_ : encode_model_request(*transcript_);
                return [this, body] { winding_down_ ? give_up() : send(body); };
              });
  }

  void send(std::string_view body) {
    const Environment::Snapshot variables = environment_.snapshot();
    update_mask(*variables);
    ++tries_;
    auto request = fill_request(endpoint_, *variables);
    if (!request) {
      take({permanent(request.error())});
      return;
    }
    request->url = model_url(*transcript_, request->url);
    request->timeout = transcript_->model->timeout;
    request->is_progress = carries_output;
    request->body = body;
    stream_ = {};
    if (transcript_->relayed && on_text_) {
      request->keeps_stream = true;
      request->on_stream = [this, early = std::make_shared<EarlyEvents>(*transcript_, mask_)](
                               const HttpResponse& /*head*/, std::string_view bytes) {
        show_text(early->feed(bytes));
        return true;
      };
    } else if (!transcript_->relayed) {
      reader_.emplace(*transcript_, mask_, on_text_ != nullptr);
      request->on_stream = [this](const HttpResponse& head, std::string_view bytes) {
        return feed(head, bytes);
      };
    }
    exchange_.send(*request, variables, [this](HttpOutcome outcome) { read(std::move(outcome)); });
  }

  bool feed(const HttpResponse& head, std::string_view bytes) {
    stream_.bytes += bytes.size();
    if (!side_.is_busy() && reader_->buffered() < SideSequence::kLargeBytes) {
      note_progress(reader_->feed(head, bytes));
    } else {
      if (!stream_.head) stream_.head = head;
      stream_.unread += bytes;
      if (!side_.is_busy()) feed_aside();
    }
    return stream_.wants_more && stream_.unread.size() <= 2 * Limits::kPayloadBytes;
  }

  void feed_aside() {
    side_.run_aside([this, bytes = std::exchange(stream_.unread, {})]() -> EventLoop::Job {
      return [this, wants_more = reader_->feed(*stream_.head, bytes)] {
        note_progress(wants_more);
        if (!stream_.unread.empty()) feed_aside();
      };
    });
  }

  void show_text(std::string text) {
    if (text.empty()) return;
    stream_.has_shown_text = true;
    on_text_({std::move(text)});
  }

  void note_progress(bool wants_more) {
    if (on_text_) show_text(reader_->take_text(false));
    stream_.wants_more = wants_more;
    if (!reader_->has_ended() || std::exchange(stream_.has_ended, true)) return;
    timer_.start(kWaitForEndOfBody, [this] {
      if (exchange_.is_under_way()) exchange_.kill();
    });
  }

  void read(HttpOutcome outcome) {
    if (!stream_.unread.empty()) feed_aside();
    const std::size_t bytes = stream_.bytes + body_size(outcome);
    side_.run(bytes, [this, came = std::move(outcome), now = loop_.now()]() mutable -> EventLoop::Job {
      const HttpOutcome decoded = with_decoded_body(std::move(came));
      ModelReply reply =
          reader_ ? reader_->finish(decoded, now) : read_relayed_reply(*transcript_, decoded, mask_, now);
      reply.is_uncounted = is_uncounted(decoded, reply);
      std::string text =
          reader_ && std::holds_alternative<Answer>(reply.outcome) ? reader_->take_text(true) : "";
      reader_.reset();
      return [this, made = std::move(reply), rest = std::move(text)]() mutable {
        show_text(std::move(rest));
        take(std::move(made));
      };
    });
  }

  void take(ModelReply reply) {
    timer_.cancel();
    connection_.release();
    usage_ += reply.usage;
    trouble_ = std::move(reply.trouble);
    is_uncounted_ = reply.is_uncounted;
    auto* failure = std::get_if<Failure>(&reply.outcome);
    if (failure == nullptr) {
      ticket_.leave();
      conclude_({std::move(reply.outcome), usage_, trouble_, is_uncounted_});
      return;
    }
    failure_ = std::move(*failure);
    const bool is_transient = failure_.cause == FailureClass::kTransient;
    const bool is_rate_limit = is_transient && failure_.type == errors::kModelRateLimit;
    const Duration wait =
        failure_.retry_after > Duration::zero() ? failure_.retry_after : request_backoff(tries_);
    if (is_rate_limit) ticket_.pause_all(wait);
    ticket_.leave();
    const bool was_seen = std::exchange(stream_.has_shown_text, false);
    if (was_seen && !transcript_->relayed) on_text_({.resets = true});
    // A process's client has no way to take text back.
    if (!is_transient || winding_down_ || (was_seen && transcript_->relayed) ||
        tries_ > transcript_->model->request_retries || wait > kLongestRequestWait) {
      give_up();
    } else if (is_rate_limit) {
      try_again(true);
    } else {
      timer_.start(wait, [this] { try_again(true); });
    }
  }

  // What its rate allowed before a pause would now leave all at once.
  void leave_queue() {
    if (!before_retry_ || !ticket_.has_sat_out_a_pause()) return connection_.acquire(1, [this] { encode(); });
    ticket_.leave();
    try_again(false);
  }

  void try_again(bool was_sent) {
    if (!before_retry_) return ticket_.join();
    before_retry_({failure_, usage_, nullptr, std::exchange(is_uncounted_, false)}, was_sent,
                  [this](std::optional<Failure> refusal) {
                    if (winding_down_) return;
                    refusal ? conclude_({*std::move(refusal), usage_}) : ticket_.join();
                  });
  }

  void turn_away(Duration pause) {
    failure_ = {FailureClass::kTransient, errors::kModelRateLimit,
                fmt::format("not sent, because the provider's rate limit holds for another {} s",
                            std::chrono::ceil<std::chrono::seconds>(pause).count()),
                pause};
    give_up();
  }

  void give_up() {
    timer_.cancel();
    connection_.release();
    ticket_.leave();
    if (tries_ == 0) update_mask(*environment_.snapshot());
    failure_.message = fmt::format(
        "model \"{}\" at {}{}: {}", transcript_->model->id, abbreviate(mask_.apply(show(endpoint_.url)), 300),
        tries_ > 1 ? fmt::format(", after {} tries", tries_) : "", mask_.apply(std::move(failure_.message)));
    conclude_({std::move(failure_), usage_, trouble_, is_uncounted_});
  }

  EventLoop& loop_;
  const Environment& environment_;
  std::shared_ptr<const Transcript> transcript_;
  HttpTarget endpoint_;
  ConcludeModel conclude_;
  decltype(ModelCall::on_text) on_text_;
  decltype(ModelCall::before_retry) before_retry_;
  SecretMask mask_;
  bool is_uncounted_ = false;
  unsigned tries_ = 0;
  bool winding_down_ = false;
  Usage usage_;
  std::string relayed_body_;
  std::shared_ptr<const RelayTrouble> trouble_;
  Failure failure_{FailureClass::kTransient, errors::kWorkerLost,
                   "the request was stopped before it was sent"};
  std::optional<ReplyReader> reader_;
  StreamedReply stream_;
  ModelTicket ticket_;
  Permit connection_;
  ScopedTimer timer_;  // For the next try, or for the end of a stream's body.
  HttpExchange exchange_;
  SideSequence side_;
};

}  // namespace

std::unique_ptr<Operation> start_model_request(EventLoop& loop, SideWork& threads, HttpClient& client,
                                               ModelQueues& queues, const Environment& environment,
                                               ModelCall call, Operation::ConcludeModel conclude) {
  auto request = std::make_unique<ModelRequest>(loop, threads, client, queues, environment, std::move(call),
                                                std::move(conclude));
  request->start();
  return request;
}

}  // namespace perdure
