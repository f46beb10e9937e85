#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

namespace perdure {

// An enum gets its public spellings from a function beside it that lists them in order:
//   constexpr auto names_of(Colour) { return names("red", "green"); }
template <class... Names>
constexpr auto names(Names... spellings) {
  return std::array<std::string_view, sizeof...(Names)>{spellings...};
}

template <class Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(Enum{})[static_cast<std::size_t>(value)];
}

template <class Enum>
constexpr std::optional<Enum> from_name(std::string_view name) {
  const auto all = names_of(Enum{});
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i] == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

}  // namespace perdure
