#pragma once

// The receiver of calls, checks and undos. It takes no notice of a key that it has seen, unless the tool is
// idempotent, and it judges each request as that leaves its sender. The checks trust this, and little else.

#include <deque>

#include "tests/simulation/effects/dags.hpp"
#include "tests/simulation/scripted_operators.hpp"

namespace perdure {

// A call that has acted, or is on its way to. Its result is {"id": id}.
struct LandedEffect {
  std::size_t id = 0;  // From 1.
  std::string key;     // Its idempotency key.
  std::string who;
  std::string task;  // In the file.
  // What it is for, whatever its key and input: "WHO.CALL", or for a keyed tool "DAG NAME CUSTOMER".
  std::string intent;
  std::string input;
  EffectTraits traits;
  Timestamp sent_at;
  Timestamp lands_at;
  std::optional<Timestamp> told_at;    // When its own task last heard how it went.
  std::optional<Timestamp> undone_at;  // This too may lie ahead.
  bool has_broken_off = false;         // It acted, and then reported an error.
  // What people have said.
  bool may_stand = false;
  bool may_be_taken_from_others = false;
  bool has_approved_undo = false;

  std::string label() const { return fmt::format("effect {} ({})", id, intent); }
};

class EffectsReceiver {
 public:
  // The reply, and how long it takes.
  struct Response {
    ToolReply reply;
    Duration takes{};
    LandedEffect* tells_of = nullptr;
  };

  EffectsReceiver(const EffectsDags& dags, Dice& dice, Chronicle& chronicle)
      : dags_(dags), dice_(dice), chronicle_(chronicle) {}

  Response receive(const ToolCall& call);

  // By the idempotency key of the call, or of an undo that acted. Null if there is none.
  LandedEffect* effect_of(const std::string& key) const;
  LandedEffect* undone_by(const std::string& key) const;
  // By the id in a result or an output.
  const LandedEffect* named_in(const Json& result) const;
  // One that stands or is about to.
  const LandedEffect* standing(std::string_view intent) const;
  bool is_gone(const LandedEffect& effect) const { return effect.undone_at && *effect.undone_at <= now(); }
  bool is_on_its_way(const LandedEffect& effect) const {
    return effect.lands_at > now() || effect.undone_at > now();
  }

  // In percent.
  unsigned faults = 0;
  unsigned blind_checks = 0;
  unsigned closed_gates = 0;

  std::deque<LandedEffect> effects;
  // How often its check could not tell since a call or an undo last arrived, by its key.
  std::map<std::string, unsigned> vain_checks;
  std::function<bool(const std::string& who)> was_retried;  // Or cleared, by a person, or a run above it was.
  std::function<bool(const std::string& who)> has_left_its_parent;
  std::function<void(const LandedEffect&)> on_undo;

 private:
  // What becomes of a request that may act.
  struct Fate {
    Response response;
    std::optional<Timestamp> lands_at;
  };

  Timestamp now() const { return chronicle_.clock->now(); }
  Fate draw_fate(const ToolCall& call, std::string_view what);
  Response act(const ToolCall& call, const std::vector<std::string>& words);
  void check_rests_on_nothing_undone(const EffectsDag& dag, const LandedEffect& sent) const;
  void check_is_first(const LandedEffect& sent, const LandedEffect* same_key) const;
  Response revert(const ToolCall& call, const std::vector<std::string>& words);
  Response find(const ToolCall& call, const std::vector<std::string>& words);

  const EffectsDags& dags_;
  Dice& dice_;
  Chronicle& chronicle_;
  std::map<std::string, LandedEffect*> by_key_;
  std::map<std::string, LandedEffect*> by_key_of_undo_;
};

// One process's way to the receiver.
class EffectsOperators final : public ScriptedOperators {
 public:
  EffectsOperators(FakeLoop& own_loop, Dice& dice, EffectsReceiver& receiver)
      : ScriptedOperators(own_loop, dice), receiver_(receiver) {}

  CallId call(ToolCall call, LogSink log, std::function<void(ToolReply)> done) override;

 private:
  EffectsReceiver& receiver_;
};

}  // namespace perdure
