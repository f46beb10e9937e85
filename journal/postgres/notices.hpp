#pragma once

// Notices as the payloads of NOTIFY, which must be short, valid text, and unlike the others of their commit:
// "NUMBER MORE TOPIC HEX". A long one comes in pieces, each but the last with a MORE of 1.

#include <optional>
#include <string>

#include "journal/membership.hpp"
#include "journal/postgres/statement.hpp"

namespace perdure {

std::string notice_channel(MemberId to);

// Adds a channel and a payload for each piece. `number` counts the pieces of one commit.
void add_notice_pieces(PgTable& pieces, const Announce& announce, std::uint64_t& number);

class NoticeReader {
 public:
  // Returns the notice that this payload completes. What is not of this form is passed over.
  std::optional<Notice> take(std::string_view payload);

 private:
  std::string text_;
};

}  // namespace perdure
