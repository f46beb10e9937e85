#pragma once

// The gateway's requests, which a task's own process has written, and their replies, which it will read.

#include <string>

#include "operators/http/sse.hpp"
#include "operators/http/transfer.hpp"
#include "operators/models/codec.hpp"

namespace perdure {

std::string encode_relayed_request(const Transcript& transcript);

// Any whole reply is an answer, with the masked body as its `provider_state`.
ModelReply read_relayed_reply(const Transcript& transcript, const HttpOutcome& outcome,
                              const SecretMask& mask, Timestamp now);

// Chooses the first events of a relayed stream, which its client may have before the answer is recorded. They
// are just those that the recorded body begins with. It stops for good at a call, at the end, and at a
// secret.
class EarlyEvents {
 public:
  // Both outlive it.
  EarlyEvents(const Transcript& transcript, const SecretMask& mask) : transcript_(transcript), mask_(mask) {}

  // As text/event-stream. Nothing comes before the first text, so that until then a request can be tried
  // again.
  std::string feed(std::string_view bytes);

 private:
  bool take(const SseEvent& event);
  // Returns false if the value completes a secret.
  bool follow_texts(const Json& value, std::string_view key);

  const Transcript& transcript_;
  const SecretMask& mask_;
  SseParser parser_;
  std::string held_;
  ByName<std::string> undecided_;  // By their keys, the ends of texts that may begin a secret.
  bool has_text_ = false;
  bool has_stopped_ = false;
};

}  // namespace perdure
