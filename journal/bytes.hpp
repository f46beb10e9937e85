#pragma once

// The binary fields of the stored format. Encoded numbers sort as their values do.

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

#include "engine/base/time.hpp"

namespace perdure {

// Big-endian, in `width` bytes.
template <std::unsigned_integral Number>
void put_fixed(std::string& out, Number number, std::size_t width = sizeof(Number)) {
  while (width-- > 0) out += static_cast<char>(std::uint64_t{number} >> (8 * width));
}

// A byte that counts the significant bytes, then those.
inline void put_number(std::string& out, std::uint64_t number) {
  const auto width = static_cast<std::size_t>(71 - std::countl_zero(number)) / 8;
  out += static_cast<char>(width);
  put_fixed(out, number, width);
}

inline void put_text(std::string& out, std::string_view text) {
  put_number(out, text.size());
  out += text;
}

// Flipping it makes times before 1970 sort first.
inline constexpr std::uint64_t kTimeSignBit = std::uint64_t{1} << 63U;

inline void put_time(std::string& out, Timestamp time) {
  put_fixed(out, static_cast<std::uint64_t>(time.time_since_epoch().count()) ^ kTimeSignBit);
}

// Reads what the functions above wrote. Bad input gives zeros and clears ok(), so one check at the end
// serves.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  bool at_end() const { return rest_.empty(); }

  std::string_view bytes(std::size_t count) {
    if (count > rest_.size()) return reject<std::string_view>();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }
  std::string_view rest() { return bytes(rest_.size()); }
  std::string_view text() { return bytes(number()); }

  std::uint64_t fixed(std::size_t width) {
    if (width > 8) return reject<std::uint64_t>();
    std::uint64_t value = 0;
    for (const char byte : bytes(width)) value = value << 8U | static_cast<std::uint8_t>(byte);
    return value;
  }
  std::uint64_t number(std::uint64_t most = UINT64_MAX) {
    const std::uint64_t value = fixed(fixed(1));
    return value <= most ? value : reject<std::uint64_t>();
  }
  std::uint32_t number32() { return static_cast<std::uint32_t>(number(UINT32_MAX)); }
  Timestamp time() { return Timestamp(Duration(static_cast<std::int64_t>(fixed(8) ^ kTimeSignBit))); }

  template <std::size_t Size>
  void fill(std::array<std::uint8_t, Size>& target) {
    std::ranges::copy(bytes(Size), target.begin());
  }

 private:
  template <class Value>
  Value reject() {
    ok_ = false;
    return {};
  }

  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace perdure
