#pragma once

// A DAG's `triggers`: the events that start its runs, or send signals to them.

#include <cstddef>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/dag/definition.hpp"

namespace perdure {

struct TriggerLimits {
  static constexpr std::size_t kPerDag = 100;
  static constexpr std::size_t kSecrets = 4;  // Of one webhook, while one is rotated.
  static constexpr std::size_t kBodyBytes = 16 * Limits::kMiB;
  static constexpr unsigned kPerMinute = 1'000'000;
  static constexpr std::size_t kHeldPerDag = 10'000;
  static constexpr std::size_t kChain = 16;       // Of runs, each started by the ending of the one before.
  static constexpr std::size_t kFiles = 100'000;  // That one pattern matches.
};

enum class SignatureScheme : std::uint8_t { kStandard, kGitHub, kStripe, kSlack, kHmac };
constexpr auto names_of(SignatureScheme) { return names("standard", "github", "stripe", "slack", "hmac"); }

struct WebhookSource {
  SignatureScheme scheme = SignatureScheme::kStandard;
  std::vector<std::string> secrets;  // Variables. A signature made with any of them is good.
  std::string header;                // Of kHmac, in lower case.
  std::string prefix;                // Of kHmac: what comes before the digest in that header.
  std::size_t max_bytes = Limits::kMiB;
  unsigned max_per_minute = 6000;
};

struct RunSource {
  std::string dag;
  std::vector<std::string> states{"success"};
};

struct FilesSource {
  std::string pattern;                        // Relative to the DAG's file, unless it is absolute.
  Duration settle = std::chrono::seconds(5);  // How long a file must have been unchanged.
};

// The members of what expressions see as `ended` and as `file`. Each is always present.
inline constexpr auto kEndedMembers = names("id", "dag", "state", "date", "params", "output");
inline constexpr auto kFileMembers = names("path", "name", "size", "sha256");

struct TriggerSignal {
  Template name;
  Template key;
  ValueTemplate payload;
};

struct TriggerDef {
  std::string name;
  std::variant<WebhookSource, RunSource, FilesSource> source;
  std::optional<Expression> when;
  std::optional<Template> id;
  ValueTemplate params{Json(JsonObject())};
  std::optional<TriggerSignal> signal;  // In place of a run.

  // "webhook", "run" or "files".
  std::string_view kind() const;
};

inline constexpr auto kTriggerKinds = names("webhook", "run", "files");
inline std::string_view TriggerDef::kind() const { return kTriggerKinds.at(source.index()); }

struct Triggers {
  std::vector<TriggerDef> all;  // In the file's order.
};

inline const std::vector<TriggerDef>& triggers_of(const Dag& dag) {
  static const std::vector<TriggerDef> kNone;
  return dag.triggers ? dag.triggers->all : kNone;
}

}  // namespace perdure
