#pragma once

// Holds what the store says of each run against what the receiver has seen and what people have said.

#include "tests/simulation/effects/receiver.hpp"
#include "tests/simulation/waits/run_watch.hpp"

namespace perdure {

// The call that an interrupt is about. In the undo task that is the call to be undone.
struct AskedCall {
  std::string task;
  std::string key;
  const EffectTraits* traits = nullptr;  // Null for a child run.
  LandedEffect* effect = nullptr;        // Null unless it has acted, or is about to.
};

class EffectsJudge {
 public:
  EffectsJudge(const EffectsDags& dags, EffectsReceiver& receiver, RunWatch& watch, Onlooker& onlooker,
               Chronicle& chronicle);

  // As a person sends it.
  void note_command(const std::string& who, std::string_view verb);
  AskedCall call_behind(const Json& interrupt) const;
  // Of a run that has ended.
  void check_ending(const WatchedRun& run) const;

 private:
  struct Notes {
    std::set<std::string, std::less<>> commands;    // The verbs that people have sent to the run.
    std::map<std::string, Json, std::less<>> open;  // Its interrupts, by id.
    std::set<std::string> kept_children;            // The tasks whose child runs a person has let stand.
    bool has_undo = false;
    bool has_given_output = false;  // It has succeeded, and nobody has asked for its undo since.
    bool undoes_its_failure = false;
    // At some time since it last ended.
    bool undoes_one_task = false;
    bool undoes_one_instance = false;
  };

  void on_update(const WatchedRun& run);
  void check_had_to_ask(const WatchedRun& run, const Json& interrupt) const;
  void take_answer(const WatchedRun& run, const Json& interrupt);
  void check_order(const LandedEffect& undone) const;
  bool must_be_undone_first(const LandedEffect& later, const LandedEffect& earlier) const;
  // Whether the run, or one between it and `top`, is undone for its own failure or on a request to it. A
  // parent that has had no output from it rests on none of its effects, whatever it has done since.
  bool undoes_itself(std::string who, const std::string& top) const;
  void check_reuse(const LandedEffect& undone) const;
  void check_ledger(const WatchedRun& run, const Json& journal, std::set<const LandedEffect*>& listed) const;
  void check_results(const WatchedRun& run, const Json& journal) const;
  void check_undo_is_whole(const WatchedRun& run) const;

  std::vector<Json> journals_of(const WatchedRun& run) const;
  const LandedEffect* effect_in_result(const Json& step) const;
  const Notes& notes_of(const std::string& who) const;
  // Whether people have sent one of the verbs to the run or to one above it, up to and without `top`.
  bool was_sent(std::string who, std::initializer_list<std::string_view> verbs,
                const std::string& top = "") const;
  // Whether people have set the run, or one between it and `top`, going by itself.
  bool has_left(const std::string& who, const std::string& top) const;
  bool is_let_stand(const LandedEffect& effect) const;

  const EffectsDags& dags_;
  EffectsReceiver& receiver_;
  RunWatch& watch_;
  Onlooker& onlooker_;
  Chronicle& chronicle_;
  std::map<std::string, Notes> notes_;  // By `who`.
};

}  // namespace perdure
