#include "engine/records/interrupt.hpp"

#include <fmt/core.h>

#include <charconv>

namespace perdure {

std::string interrupt_id(std::string_view run_id, std::uint32_t number) {
  return fmt::format("{}-i{}", run_id, number);
}

std::optional<std::pair<std::string, std::uint32_t>> parse_interrupt_id(std::string_view id) {
  const std::size_t mark = id.rfind("-i");
  if (mark == std::string_view::npos) return std::nullopt;
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(id.begin() + mark + 2, id.end(), number);
  if (error != std::errc() || end != id.end()) return std::nullopt;
  return std::pair(std::string(id.substr(0, mark)), number);
}

std::string call_label(std::string_view tool, std::string_view agent) {
  return agent.empty() ? std::string(tool) : fmt::format("{} ({})", tool, agent);
}

std::string request_label(const InterruptRaised& request) {
  return (request.stage ? "guardrail " : "") + call_label(request.tool, request.agent);
}

}  // namespace perdure
