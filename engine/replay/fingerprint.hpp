#pragma once

// A recorded answer may replay only if the same is being asked. Requests are too large to store, so a step
// keeps a *fingerprint*: a digest of each part of its request. New digests are compared with those of old
// runs, so what goes into them never changes; a later scheme must use other part names.
//
// A model's covers its API, name and settings, the instructions, the tools as offered, the prompt and the
// history. A tool's covers only its arguments. Commands, URLs, credentials, limits and approval rules are in
// neither.

#include <string>

#include "engine/base/digest.hpp"
#include "engine/records/step.hpp"

namespace perdure {

// Follows one conversation, and costs each message one pass.
class ConversationFingerprint {
 public:
  // Of a session only the key counts, so the transcript must not have its turns yet.
  explicit ConversationFingerprint(const Transcript& transcript, std::string_view session = {});

  void add(const Turn& turn);
  void add(const ToldMessage& message);
  // Of the next request. The first names each part. Later ones need only the history, which covers them all.
  const Fingerprint& next() const { return next_; }
  // The same without the messages that have come since the last turn.
  const Fingerprint& before_messages() const { return before_messages_; }

 private:
  Digest chain_{};
  Fingerprint next_;
  Fingerprint before_messages_;
};

// Of its API and name.
std::string model_digest(const Transcript& transcript);
Fingerprint fingerprint_of_generation(unsigned generation);
Fingerprint fingerprint_of_arguments(const Json& arguments);
// Of a request that a task's own process makes, with a part for each member.
Fingerprint fingerprint_of_parts(const JsonObject& request);
Fingerprint fingerprint_of_guardrail(const Json& rule, std::string_view text);
std::string destination_digest(const Target& target);
// What stands for a wait in the place of a command or URL: a signal's name and key, a child's DAG, or the
// kind.
std::string endpoint_digest(const WaitTarget& wait);
// The template's text, with each hole as {{SOURCE}}.
std::string spelling_of(const Template& text);
// Of the command or URL as the file spells it, so the same for every call of a tool.
std::string endpoint_digest(const TargetDef& target, std::string_view mcp_tool = {});

}  // namespace perdure
