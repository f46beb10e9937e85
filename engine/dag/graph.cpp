#include "engine/dag/graph.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>

namespace perdure {
namespace {

constexpr std::size_t kNoGraphNode = std::numeric_limits<std::size_t>::max();

// A question with its nodes given by their places in the order.
struct RankedQuestion {
  std::size_t upstream;
  std::size_t node;
  std::size_t index;
  std::uint64_t bit = 0;  // Stands for `upstream` in its pass.
};

// Carries one bit for each upstream node down the part of the order that the questions span.
void answer_in_one_pass(const DependencyGraph& ranked, std::span<const RankedQuestion> questions,
                        std::vector<bool>& answers) {
  const std::size_t first = questions.front().upstream;
  const std::size_t last = std::ranges::max(questions, {}, &RankedQuestion::node).node;
  std::vector<std::uint64_t> reached(last - first + 1);
  for (const RankedQuestion& question : questions) reached[question.upstream - first] = question.bit;
  for (std::size_t node = first; node <= last; ++node) {
    for (const std::size_t above : ranked[node]) {
      if (above >= first) reached[node - first] |= reached[above - first];
    }
  }
  for (const RankedQuestion& question : questions) {
    answers[question.index] = (reached[question.node - first] & question.bit) != 0;
  }
}

void answer_in_passes(const DependencyGraph& ranked, std::span<RankedQuestion> questions,
                      std::vector<bool>& answers) {
  std::ranges::sort(questions, {}, &RankedQuestion::upstream);
  while (!questions.empty()) {
    std::size_t count = 0;
    for (std::uint64_t bit = 1; bit != 0 && count < questions.size(); bit <<= 1U) {
      const std::size_t upstream = questions[count].upstream;
      while (count < questions.size() && questions[count].upstream == upstream) questions[count++].bit = bit;
    }
    answer_in_one_pass(ranked, questions.first(count), answers);
    questions = questions.subspan(count);
  }
}

}  // namespace

GraphOrder order_graph(const DependencyGraph& graph) {
  GraphOrder result;
  std::vector<std::size_t> path;
  std::vector<std::size_t> place_on_path(graph.size(), kNoGraphNode);
  std::vector<std::size_t> edges_followed(graph.size());
  std::vector<bool> visited(graph.size());
  std::size_t reported = 0;  // A cycle that starts before this place on the path overlaps an earlier one.
  const auto enter = [&](std::size_t node) {
    if (visited[node]) return;
    visited[node] = true;
    place_on_path[node] = path.size();
    path.push_back(node);
  };
  for (std::size_t start = 0; start < graph.size(); ++start) {
    enter(start);
    while (!path.empty()) {
      const std::size_t node = path.back();
      if (edges_followed[node] == graph[node].size()) {
        result.order.push_back(node);
        place_on_path[node] = kNoGraphNode;
        path.pop_back();
        reported = std::min(reported, path.size());
        continue;
      }
      const std::size_t next = graph[node][edges_followed[node]++];
      if (place_on_path[next] != kNoGraphNode && place_on_path[next] >= reported) {
        result.cycles.emplace_back(path.begin() + static_cast<std::ptrdiff_t>(place_on_path[next]),
                                   path.end());
        reported = path.size();
      }
      enter(next);
    }
  }
  return result;
}

std::vector<bool> answer_upstream(const DependencyGraph& graph, const std::vector<std::size_t>& order,
                                  const std::vector<UpstreamQuestion>& questions) {
  std::vector<std::size_t> rank(graph.size());
  for (std::size_t i = 0; i < order.size(); ++i) rank[order[i]] = i;

  std::vector<bool> answers(questions.size());
  std::vector<RankedQuestion> indirect;
  std::vector<std::size_t> directly_above(graph.size(), kNoGraphNode);
  for (std::size_t i = 0; i < questions.size(); ++i) {
    const auto [node, upstream] = questions[i];
    if (i == 0 || questions[i - 1].node != node) {
      for (const std::size_t above : graph[node]) directly_above[above] = node;
    }
    answers[i] = directly_above[upstream] == node;
    if (!answers[i] && rank[upstream] < rank[node]) indirect.push_back({rank[upstream], rank[node], i});
  }
  if (indirect.empty()) return answers;

  DependencyGraph ranked;
  ranked.reserve(order.size());
  for (const std::size_t node : order) {
    for (std::size_t& above : ranked.emplace_back(graph[node])) above = rank[above];
  }
  answer_in_passes(ranked, indirect, answers);
  return answers;
}

}  // namespace perdure
