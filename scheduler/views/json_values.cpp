#include "scheduler/views/json_values.hpp"

namespace perdure {

Json json_of_time(const std::optional<Timestamp>& time) {
  return time ? Json(format_timestamp(*time)) : Json();
}

Json json_of_usage(const Usage& usage) {
  return JsonObject{{"model_calls", usage.model_calls},
                    {"input_tokens", usage.input_tokens},
                    {"output_tokens", usage.output_tokens}};
}

Json json_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }

}  // namespace perdure
