#include "scheduler/views/json_values.hpp"

#include "engine/replay/limits.hpp"

namespace perdure {

Json json_of_time(const std::optional<Timestamp>& time) {
  return time ? Json(format_timestamp(*time)) : Json();
}

Json json_of_usage(const Usage& usage) {
  return JsonObject{{"model_calls", usage.model_calls},
                    {"input_tokens", usage.input_tokens},
                    {"output_tokens", usage.output_tokens},
                    {"cached_tokens", usage.cached_tokens},
                    {"cache_write_tokens", usage.cache_write_tokens},
                    {"tool_calls", usage.tool_calls},
                    {"cost", usage.cost == 0 ? Json() : Json(amount_of(usage.cost))}};
}

Json json_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }

}  // namespace perdure
