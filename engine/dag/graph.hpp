#pragma once

// Algorithms over tasks and over agents. None recurses, since a chain can be 100,000 long.

#include <cstddef>
#include <vector>

namespace perdure {

// For each node, the nodes that it depends on.
using DependencyGraph = std::vector<std::vector<std::size_t>>;

struct GraphOrder {
  std::vector<std::size_t> order;  // Each node after those it depends on, if there are no cycles.
  // Cycles that share no node; at least one if the graph has any. Each node depends on the next, and the
  // last on the first.
  std::vector<std::vector<std::size_t>> cycles;
};

GraphOrder order_graph(const DependencyGraph& graph);

struct UpstreamQuestion {
  std::size_t node;
  std::size_t upstream;
};

// For each question, whether `node` depends on `upstream`, directly or not. The graph has no cycles, and
// the questions about one node are next to each other.
std::vector<bool> answer_upstream(const DependencyGraph& graph, const std::vector<std::size_t>& order,
                                  const std::vector<UpstreamQuestion>& questions);

}  // namespace perdure
