#include "engine/content/compaction.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "engine/base/check.hpp"
#include "engine/base/text.hpp"

namespace perdure {
namespace {

constexpr std::size_t kFirstWordsBytes = 100;
constexpr std::size_t kNoteBytes = 130;  // A result is cut only if that saves more than its note takes.
constexpr std::size_t kLongestShownResult = std::size_t{64} * 1024;
constexpr std::size_t kLongestSummary = std::size_t{16} * 1024;
constexpr std::size_t kSmallestPage = 1000;
constexpr std::size_t kBytesAroundCall = 40;

// About the text that has as many tokens.
std::size_t file_bytes(const MessageContent& content) {
  constexpr std::uint64_t kBytesForImage = 6000;
  constexpr std::uint64_t kMostBytesForPdf = 100'000;
  std::size_t bytes = 0;
  for (const FileRef& file : content.files())
    bytes += file.is_pdf() ? std::clamp(file.size, kBytesForImage, kMostBytesForPdf) : kBytesForImage;
  return bytes;
}

bool shows_files(std::size_t shown) { return shown > kFirstWordsBytes; }

std::size_t bytes_with_results_cut(const Turn& turn, std::size_t shown) {
  std::size_t bytes = turn.answer->text.size() + content_bytes(turn.follow_up);
  for (const RequestedCall& call : turn.answer->calls)
    bytes += kBytesAroundCall + call.name.size() + call.arguments.size();
  for (const auto& result : turn.results) {
    bytes += std::min(result->content.text().size(), shown + kNoteBytes);
    bytes += std::min(file_bytes(result->content), shows_files(shown) ? SIZE_MAX : kNoteBytes);
  }
  return bytes;
}

// It keeps the latest turns that fill half of the room, so that the next summary is far off. The very latest
// goes too only if it would not fit at all, or is the only one that can take a large `opening` along.
CompactionPlan plan_summary(std::span<const Turn> turns, Compaction compaction, std::size_t opening) {
  std::size_t first = turns.size() - 1;
  std::size_t bytes = bytes_with_results_cut(turns[first], compaction.result_bytes);
  if (bytes > compaction.room * 3 / 2 ||
      (first == compaction.summarized_turns && opening > compaction.room / 2)) {
    first = turns.size();
    bytes = 0;
  }
  for (; first < turns.size() && first > compaction.summarized_turns + 1; --first) {
    const std::size_t earlier = bytes_with_results_cut(turns[first - 1], compaction.result_bytes);
    if (bytes + earlier > compaction.room / 2) break;
    bytes += earlier;
  }
  compaction.summarized_turns = compaction.noted_turns = first;
  bytes += compaction.summary_bytes() + compaction.effects_bytes();
  return {std::move(compaction), bytes};
}

}  // namespace

std::size_t Compaction::summary_bytes() const { return std::min(room / 4, kLongestSummary); }

std::size_t Compaction::effects_bytes() const { return std::min(room / 6, kLongestSummary); }

std::size_t Compaction::page_bytes() const {
  return std::clamp(room / 3, kSmallestPage, kLongestShownResult);
}

std::size_t Compaction::shown_bytes(std::size_t turn) const {
  return turn < noted_turns ? kFirstWordsBytes : result_bytes;
}

std::string encode_compaction(const Compaction& compaction) {
  return to_json(JsonObject{{"cause", name_of(compaction.cause)},
                            {"request_bytes", compaction.request_bytes},
                            {"room", compaction.room},
                            {"summarized_turns", compaction.summarized_turns},
                            {"noted_turns", compaction.noted_turns},
                            {"result_bytes", compaction.result_bytes},
                            {"effects", compaction.effects}});
}

Compaction decode_compaction(std::string_view text) {
  const auto parsed = parse_json(text);
  const Json stored = parsed ? *parsed : Json();
  const auto number = [&](std::string_view key) {
    const Json* value = json_member(stored, key);
    boost::json::error_code ignored;
    return value != nullptr ? value->to_number<std::size_t>(ignored) : 0;
  };
  return {from_name<CompactionCause>(json_text(stored, "cause")).value_or(CompactionCause::kRefusal),
          number("request_bytes"),
          number("room"),
          number("summarized_turns"),
          number("noted_turns"),
          number("result_bytes"),
          std::string(json_text(stored, "effects"))};
}

std::string describe(const Compaction& compaction) {
  std::string text =
      fmt::format("{} at {} KB; ",
                  compaction.cause == CompactionCause::kRefusal ? "the provider refused the request"
                                                                : "the request neared max_tokens",
                  (compaction.request_bytes + 500) / 1000);
  if (compaction.summarized_turns > 0)
    text += fmt::format("a summary up to turn {}, ", compaction.summarized_turns);
  if (compaction.noted_turns > compaction.summarized_turns)
    text += fmt::format("notes for results up to turn {}, ", compaction.noted_turns);
  return text + fmt::format("at most {} bytes of each recent result", compaction.result_bytes);
}

std::size_t content_bytes(const MessageContent& content) {
  return content.text().size() + file_bytes(content);
}

std::size_t turn_bytes(const Turn& turn) {
  return bytes_with_results_cut(turn, std::numeric_limits<std::size_t>::max() - kNoteBytes);
}

CompactionPlan plan_compaction(std::span<const Turn> turns, std::size_t summarized, std::size_t summary_bytes,
                               std::size_t room) {
  PERDURE_CHECK(summarized < turns.size());
  const std::size_t share = room / std::max<std::size_t>(3, 2 * turns.back().results.size());
  CompactionPlan plan{{.room = room,
                       .summarized_turns = summarized,
                       .noted_turns = summarized,
                       .result_bytes = std::clamp(share, kFirstWordsBytes, kLongestShownResult)},
                      summary_bytes};
  Compaction& notes = plan.compaction;
  for (const Turn& turn : turns.subspan(summarized))
    plan.bytes += bytes_with_results_cut(turn, notes.result_bytes);
  for (; plan.bytes > room && notes.noted_turns + 1 < turns.size(); ++notes.noted_turns) {
    const Turn& turn = turns[notes.noted_turns];
    plan.bytes -=
        bytes_with_results_cut(turn, notes.result_bytes) - bytes_with_results_cut(turn, kFirstWordsBytes);
  }
  if (plan.bytes <= room) return plan;
  CompactionPlan with_summary = plan_summary(turns, notes, summary_bytes);
  return with_summary.compaction.summarized_turns > summarized && with_summary.bytes < plan.bytes
             ? with_summary
             : plan;
}

Turn with_short_results(Turn turn, std::size_t number, std::size_t shown_bytes, std::string_view reader) {
  for (std::size_t i = 0; i < turn.results.size(); ++i) {
    const MessageContent& whole = turn.results[i]->content;
    const bool is_cut = whole.text().size() > shown_bytes + kNoteBytes;
    const bool loses_files = !whole.files().empty() && !shows_files(shown_bytes);
    if (!is_cut && !loses_files) continue;
    const auto [shown, end] = page_of(whole.text(), 0, is_cut ? shown_bytes : whole.text().size());
    std::string text(shown);
    if (is_cut) {
      text += fmt::format(
          "\n[{} more bytes are left out. {} {{\"turn\":{},\"call\":{},\"from\":{}}} gives them.]",
          whole.text().size() - end, reader, number, i + 1, end);
    }
    if (loses_files)
      text += fmt::format("\n[Its files are left out. {} {{\"turn\":{},\"call\":{}}} gives them.]", reader,
                          number, i + 1);
    turn.results[i] = std::make_shared<const ToolResult>(ToolResult{
        {std::move(text), loses_files ? std::vector<FileRef>() : whole.files()}, turn.results[i]->is_error});
  }
  return turn;
}

}  // namespace perdure
