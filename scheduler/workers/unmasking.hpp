#pragma once

// The engine sees and records a process's requests with secrets masked, but the process acts on what it is
// told. So a reply gets the true text back, or is not given at all.

#include <optional>
#include <string>
#include <string_view>

#include "engine/dag/definition.hpp"
#include "engine/workers/external_messages.hpp"
#include "operators/environment.hpp"

namespace perdure {

// What one request held before it was masked. It is never stored.
class Unmasking {
 public:
  Unmasking() = default;
  Unmasking(std::string_view body, std::string_view masked_body, const Environment::Variables& variables);

  // Keeps any result that the process sent, and its answer's output, and seals the masked ones for later
  // attempts.
  void take_result(ExternalRequest& masked, ExternalRequest& sent, const Dag& dag,
                   const Environment::Variables& variables);

  // errors::kMaskedSecret if the true result or answer is not known.
  Result<ExternalReply> restore(ExternalReply reply, const Dag& dag,
                                const Environment::Variables& variables) const;

 private:
  // Returns the masked text with its seal.
  std::string keep(std::string masked, const std::string& sent, const Dag& dag,
                   const Environment::Variables& variables);
  Result<std::string> true_text(std::string_view masked, const StepFinished& end, const Dag& dag,
                                const Environment::Variables& variables) const;

  ByName<std::string> sent_;  // By the text that is stored in its place.
  // Values that a model was sent, and so may repeat. Only those that every encoding spells alike.
  ByName<std::string> shown_;
};

// A key, a check or an undo that holds a secret cannot be stored, so its request becomes an ExternalAbort.
// Names get the bare stars that format 1 recorded them with.
void settle_masked_names(ExternalRequest& request);

}  // namespace perdure
