#pragma once

// A fuzz target takes any bytes, hands them to a parser, and throws BrokenProperty if what comes back breaks
// a promise. Its seeds and kept findings are the files of inputs/NAME/, and its words are words/NAME.json.

#include <array>
#include <string_view>

namespace perdure {

void fuzz_cron(std::string_view input);
void fuzz_dag(std::string_view input);
void fuzz_expression(std::string_view input);
void fuzz_mcp(std::string_view input);
void fuzz_provider(std::string_view input);
void fuzz_records(std::string_view input);
void fuzz_schema(std::string_view input);
void fuzz_sse(std::string_view input);
void fuzz_text(std::string_view input);

struct FuzzTarget {
  std::string_view name;
  void (*run)(std::string_view input);
};

inline constexpr auto kFuzzTargets = std::to_array<FuzzTarget>({
    {"cron", fuzz_cron},
    {"dag", fuzz_dag},
    {"expression", fuzz_expression},
    {"mcp", fuzz_mcp},
    {"provider", fuzz_provider},
    {"records", fuzz_records},
    {"schema", fuzz_schema},
    {"sse", fuzz_sse},
    {"text", fuzz_text},
});

}  // namespace perdure
