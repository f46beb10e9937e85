#pragma once

#include <cstdint>
#include <string_view>

namespace perdure {

// Where in a DAG file a word stands: the keys of a section, or the values or names that a place takes.
enum class DagPart : std::uint8_t {
  kDag,
  kOther,
};

inline constexpr std::string_view kNotSupported = "is not supported by this version of Perdure";

// Whether the word is reserved for a feature that this version lacks. Such a word is refused, never ignored.
bool is_unsupported(DagPart part, std::string_view word);

}  // namespace perdure
