#include "engine/content/message.hpp"

#include <algorithm>
#include <array>

namespace perdure {
namespace {

constexpr std::array kUsageCounts{&Usage::model_calls,   &Usage::input_tokens,       &Usage::output_tokens,
                                  &Usage::cached_tokens, &Usage::cache_write_tokens, &Usage::tool_calls,
                                  &Usage::cost};

std::uint64_t capped_sum(std::uint64_t first, std::uint64_t second) {
  return first + std::min(second, UINT64_MAX - first);
}

}  // namespace

Usage& Usage::operator+=(const Usage& other) {
  for (const auto count : kUsageCounts) this->*count = capped_sum(this->*count, other.*count);
  return *this;
}

Usage Usage::since(const Usage& earlier) const {
  Usage used = *this;
  for (const auto count : kUsageCounts) used.*count -= earlier.*count;
  return used;
}

std::uint64_t Usage::tokens() const { return capped_sum(input_tokens, output_tokens); }

std::shared_ptr<const ToolResult> told_error(std::string_view error, std::string_view message,
                                             std::string_view output) {
  JsonObject told{{"error", error}, {"message", message}};
  if (!output.empty()) told["output"] = output;
  return std::make_shared<const ToolResult>(ToolResult{to_json(told), true});
}

}  // namespace perdure
