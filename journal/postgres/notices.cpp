#include "journal/postgres/notices.hpp"

#include <fmt/core.h>

#include <charconv>
#include <utility>

#include "engine/base/text.hpp"

namespace perdure {

std::string notice_channel(MemberId to) {
  return to == kNoMember ? "perdure" : fmt::format("perdure_{}", to);
}

void add_notice_pieces(PgTable& pieces, const Announce& announce, std::uint64_t& number) {
  constexpr std::size_t kPieceBytes = 3900;  // Twice this, and the head, is under NOTIFY's 8,000.
  const std::string& text = announce.notice.text;
  for (std::size_t at = 0; at == 0 || at < text.size(); at += kPieceBytes) {
    const std::string_view piece = std::string_view(text).substr(at, kPieceBytes);
    pieces.add(
        {notice_channel(announce.to),
         fmt::format("{} {} {} {}", ++number, at + kPieceBytes < text.size() ? 1 : 0, announce.notice.topic,
                     to_hex({reinterpret_cast<const std::uint8_t*>(piece.data()), piece.size()}))});
  }
}

std::optional<Notice> NoticeReader::take(std::string_view payload) {
  const std::vector<std::string> parts = split(payload, ' ');
  if (parts.size() < 3) return std::nullopt;
  const std::string_view hex = parts.size() > 3 ? std::string_view(parts[3]) : "";
  for (std::size_t at = 0; at + 1 < hex.size(); at += 2) {
    std::uint8_t byte = 0;
    std::from_chars(&hex[at], &hex[at] + 2, byte, 16);
    text_.push_back(static_cast<char>(byte));
  }
  if (parts[1] == "1") return std::nullopt;
  return Notice{parts[2], std::exchange(text_, {})};
}

}  // namespace perdure
