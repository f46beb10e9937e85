#pragma once

// Recognises what editors, word processors and copying from web pages do to a file, so that a message can
// name the cause rather than the parser's symptom.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace perdure {

struct TypingSlip {
  std::size_t offset = 0;  // Bytes into the text that was examined.
  std::string message;
};

inline constexpr const char* kUnquotedTemplate =
    R"(YAML reads an unquoted {{ as a map; put the whole value in quotes, like "{{ params.name }}")";

// What YAML text cannot hold anywhere: control characters, unusual line separators and %TAG directives.
std::optional<TypingSlip> slip_in_yaml_text(std::string_view text);

// In an unquoted scalar that parsed, but cannot be what its author meant.
std::optional<TypingSlip> slip_in_unquoted(std::string_view value, bool is_key);

// An invisible space or a curly quote that the text starts with.
std::optional<TypingSlip> slip_at_start(std::string_view text);

// The likely cause of a YAML syntax error at the offset, from the line that holds it.
std::optional<TypingSlip> slip_on_yaml_line(std::string_view text, std::size_t offset);

}  // namespace perdure
