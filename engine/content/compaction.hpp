#pragma once

// A conversation can outgrow its model's window. A *compaction* says how much of it the model is shown from
// then on. The conversation itself stays whole, and fingerprints cover all of it, so no answer is paid for
// again because of what was left out.
//
//   turns   1 .. summarized_turns    Give way to a summary and the list of effects
//           .. noted_turns           Long results give way to their first words, and files to a note
//           .. the latest            Each result is cut at `result_bytes`. Later turns are whole
//
// Sizes are bytes of text, since only the provider can count tokens.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engine/content/message.hpp"

namespace perdure {

enum class CompactionCause : std::uint8_t { kMaxTokens, kRefusal };
constexpr auto names_of(CompactionCause) { return names("max_tokens", "refusal"); }

struct Compaction {
  CompactionCause cause = CompactionCause::kRefusal;
  std::size_t request_bytes = 0;  // Before it.
  std::size_t room = 0;           // For the summary, the effects and the turns.
  std::size_t summarized_turns = 0;
  std::size_t noted_turns = 0;
  std::size_t result_bytes = 0;
  std::string effects;  // Empty unless turns are summarized.

  // The most that each of these may take.
  std::size_t summary_bytes() const;
  std::size_t effects_bytes() const;
  std::size_t page_bytes() const;
  // How much is shown of each result in the turn with this index.
  std::size_t shown_bytes(std::size_t turn) const;
};

// The result of its step.
std::string encode_compaction(const Compaction& compaction);
Compaction decode_compaction(std::string_view text);

// For people.
std::string describe(const Compaction& compaction);

std::size_t content_bytes(const MessageContent& content);
std::size_t turn_bytes(const Turn& turn);

struct CompactionPlan {
  Compaction compaction;  // Without its cause, request and effects.
  std::size_t bytes = 0;  // At most what it leaves. That is more than the room if the latest turn is.
};

// Leaves out as little as it can. `summarized` turns are out already, and what
// stands for them has `summary_bytes`.
CompactionPlan plan_compaction(std::span<const Turn> turns, std::size_t summarized, std::size_t summary_bytes,
                               std::size_t room);

// The turn with each long result cut, and a note that tells how the tool `reader` gives the rest.
Turn with_short_results(Turn turn, std::size_t number, std::size_t shown_bytes, std::string_view reader);

}  // namespace perdure
