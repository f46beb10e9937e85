#include "engine/dag/problem_list.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "engine/base/characters.hpp"
#include "engine/base/json.hpp"

namespace perdure {
namespace {

// Finds the word at the place in the scalar's source: its nth occurrence there is its nth in the value.
std::size_t source_offset_of(const DocPlace& place, std::string_view text) {
  constexpr std::size_t kLongestWord = 16;
  const std::string_view ahead = place.value.substr(std::min(place.within, place.value.size()), kLongestWord);
  const std::string_view word = ahead.substr(0, ahead.find_first_of(" \t\n\"'\\"));
  if (word.empty()) return place.offset;
  const std::string_view source = text.substr(place.offset, place.end - place.offset);
  std::size_t in_value = place.value.find(word);
  std::size_t in_source = source.find(word);
  while (in_value < place.within && in_source != std::string_view::npos) {
    in_value = place.value.find(word, in_value + 1);
    in_source = source.find(word, in_source + 1);
  }
  return in_source == std::string_view::npos ? place.offset : place.offset + in_source;
}

void move_position_over(std::string_view text, Problem& position) {
  for (const char byte : text) {
    if (byte == '\n') {
      ++position.line;
      position.column = 1;
    } else if (!continues_character(byte)) {
      ++position.column;
    }
  }
}

}  // namespace

std::string in_quotes(std::string_view text) {
  std::string result;
  append_json_string(result, abbreviate(text, Limits::kNameBytes));
  return result;
}

void ProblemList::add(Severity severity, const DocPlace& place, std::string message) {
  if (++found_[static_cast<std::size_t>(severity)] > kShown) return;
  entries_.push_back({severity, place, std::move(message)});
  entries_.back().place.offset += shift_;
  entries_.back().place.end += shift_;
}

void ProblemList::error(std::size_t offset, std::string message) {
  add(Severity::kError, {offset}, std::move(message));
}

bool ProblemList::afford_suggestion(std::string_view name, std::size_t candidates) {
  // In cells of the edit-distance table: about a quarter of a second.
  constexpr std::size_t kBudget = 100'000'000;
  constexpr std::size_t kPerCandidate = 64;
  if (found_[static_cast<std::size_t>(Severity::kError)] >= kShown || name.size() > Limits::kNameBytes) {
    return false;
  }
  const std::size_t work = candidates * (name.size() * name.size() + kPerCandidate);
  if (suggestion_work_ + work > kBudget) return false;
  suggestion_work_ += work;
  return true;
}

std::vector<Problem> ProblemList::located(std::string_view text, const std::string& file) const {
  return located({File{file, text}});
}

std::vector<Problem> ProblemList::located(const std::vector<File>& files) const {
  std::vector<std::tuple<const File*, std::size_t, std::size_t>> order;
  order.reserve(entries_.size());
  for (const Entry& entry : entries_) {
    DocPlace place = entry.place;
    const File& file = *std::prev(std::ranges::upper_bound(files, place.offset, {}, &File::base));
    place.offset -= file.base;
    place.end -= std::min(place.end, file.base);
    order.emplace_back(&file, std::min(source_offset_of(place, file.text), file.text.size()), order.size());
  }
  std::ranges::sort(order);

  std::vector<Problem> problems;
  Problem next;
  const File* current = nullptr;
  std::size_t reached = 0;
  for (const auto& [file, offset, index] : order) {
    if (std::exchange(current, file) != file) {
      next = {std::string(file->name)};
      reached = 0;
    }
    move_position_over(file->text.substr(reached, offset - reached), next);
    reached = offset;
    next.severity = entries_[index].severity;
    next.message = printable(entries_[index].message);
    problems.push_back(next);
  }
  for (const Severity severity : {Severity::kError, Severity::kWarning}) {
    const std::size_t found = found_[static_cast<std::size_t>(severity)];
    if (found <= kShown) continue;
    next.severity = severity;
    next.message = fmt::format("and {}", count_of(found - kShown, fmt::format("more {}", name_of(severity))));
    problems.push_back(next);
  }
  return problems;
}

}  // namespace perdure
