#pragma once

// The gateway's requests, which a task's own process has written, and their replies, which it will read.

#include <string>

#include "operators/http/transfer.hpp"
#include "operators/models/codec.hpp"

namespace perdure {

std::string encode_relayed_request(const Transcript& transcript);

// Any whole reply is an answer, with the masked body as its `provider_state`.
ModelReply read_relayed_reply(const Transcript& transcript, const HttpOutcome& outcome,
                              const SecretMask& mask, Timestamp now);

}  // namespace perdure
