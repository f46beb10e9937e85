#pragma once

// How each sender signs a webhook. All use HMAC-SHA256 over the body's bytes as they came, and some put a
// time or an id before those.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/base/digest.hpp"
#include "engine/dag/triggers.hpp"
#include "scheduler/http/message.hpp"

namespace perdure {

inline constexpr Duration kSignatureTolerance = std::chrono::minutes(5);

// What a request's headers claim. Nothing in it is to be believed before matching_signature().
struct SignatureClaim {
  std::string header;    // That holds the signatures.
  std::string preamble;  // What is signed before the body. Empty if the sender signs no time.
  std::vector<Digest> signatures;
};

// It needs no body, so that a request can be refused before that is read. Errors are
// errors::kUnauthenticated, and repeat nothing that the request holds.
Result<SignatureClaim> read_signature_claim(const WebhookSource& webhook, const ApiRequest& head,
                                            Timestamp now);

// The key that a secret's value stands for, or nothing if it is blank or not in the scheme's form.
std::optional<std::string> signing_key(SignatureScheme scheme, std::string_view secret);

// The claimed signature that one of the keys has made, if any. The time taken says nothing of the right one.
std::optional<Digest> matching_signature(const SignatureClaim& claim, std::span<const std::string> keys,
                                         std::string_view body);

}  // namespace perdure
