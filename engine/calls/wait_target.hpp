#pragma once

// What a step waits for, with its templates filled in. engine/replay/waits.hpp has the rules.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "engine/base/json.hpp"
#include "engine/base/names.hpp"
#include "engine/base/time.hpp"

namespace perdure {

struct SleepWait {
  Duration length{};
  std::optional<Timestamp> until;  // In place of a length.
  bool operator==(const SleepWait&) const = default;
};

// Signals with this name and key form one queue.
struct SignalWait {
  std::string name;
  std::string key;
  auto operator<=>(const SignalWait&) const = default;
};

struct QuestionWait {
  std::string text;
  Json schema;  // Null for an answer that is text.
  bool operator==(const QuestionWait&) const = default;
};

struct ChildWait {
  std::string dag;
  JsonObject params;
  std::string undoes;  // If it starts no run but undoes one: that run's id.
  bool operator==(const ChildWait&) const = default;
};

// What follows when a wait ends without a result.
enum class OnWaitFailure : std::uint8_t {
  kTell,  // The model or the program that waited is told, and goes on.
  kFail,
  kSkip,  // At a timeout. Otherwise the task fails.
};
constexpr auto names_of(OnWaitFailure) { return names("tell", "fail", "skip"); }

struct WaitTarget {
  std::variant<SleepWait, SignalWait, QuestionWait, ChildWait> what;
  std::optional<Duration> timeout;
  OnWaitFailure on_failure = OnWaitFailure::kTell;
  bool is_callback = false;  // The step's request goes first.

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&what);
  }
  bool acts() const { return is_callback || as<ChildWait>() != nullptr; }
  bool operator==(const WaitTarget&) const = default;
};

}  // namespace perdure
