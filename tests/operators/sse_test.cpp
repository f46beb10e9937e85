#include "operators/http/sse.hpp"

#include <gtest/gtest.h>

#include "engine/base/limits.hpp"

namespace perdure {
namespace {

using SseEvents = std::vector<SseEvent>;

TEST(Sse, ReadsEveryKindOfLineWhereverTheBytesAreCut) {
  const std::string_view text =
      "\xEF\xBB\xBF"
      "data: one\n\n: a comment\n\nevent: e\r\ndata:two\r\ndata\r\ndata:  \xC3\xA9: x\r\n\r\n"
      "event: empty\r\runknown: field\rdata: three\r\r";
  const SseEvents expected = {{"", "one"}, {"e", "two\n\n \xC3\xA9: x"}, {"", "three"}};
  for (std::size_t first = 0; first <= text.size(); ++first) {
    for (const std::size_t size : {0U, 1U, 2U}) {
      SseParser parser;
      SseEvents events;
      const std::string_view rest = text.substr(first);
      for (const auto piece :
           {text.substr(0, first), rest.substr(0, size), rest.substr(std::min(size, rest.size()))}) {
        for (SseEvent& event : parser.feed(piece)) events.push_back(std::move(event));
      }
      ASSERT_EQ(events, expected) << first << "+" << size;
      ASSERT_FALSE(parser.finish());
    }
  }
}

TEST(Sse, AnUnfinishedEventComesOnlyAtTheEndAndLeavesTheLastId) {
  SseParser parser;
  EXPECT_EQ(parser.feed("id: 1\nretry: 250\ndata: a\n\nretry: soon\nid: 2\ndata: b"), (SseEvents{{"", "a"}}));
  EXPECT_EQ(parser.finish(), (SseEvent{"", "b"}));
  EXPECT_EQ(parser.last_id(), "1");
  EXPECT_EQ(parser.retry(), std::chrono::milliseconds(250));
}

TEST(Sse, AnEventPastTheLimitEndsTheReading) {
  SseParser parser;
  EXPECT_TRUE(parser.feed("data:" + std::string(Limits::kPayloadBytes - 5, 'x')).empty());
  EXPECT_FALSE(parser.overflowed());
  EXPECT_TRUE(parser.feed("x\n\ndata: next\n\n").empty());
  EXPECT_TRUE(parser.overflowed());
  EXPECT_FALSE(parser.finish());
}

}  // namespace
}  // namespace perdure
