#include "engine/base/time.hpp"

#include <gtest/gtest.h>

#include "tests/engine/expression_scope.hpp"

namespace perdure {
namespace {

TEST(Durations, AreReadAsPeopleWriteThem) {
  for (const auto& [text, shortest] : TextCases{{"90", "1m30s"},
                                                {"1.5s", "1s500ms"},
                                                {"250ms", "250ms"},
                                                {"1h30m", "1h30m"},
                                                {" 1H 30 min ", "1h30m"},
                                                {"2 days", "2d"},
                                                {"1w", "7d"},
                                                {"0", "0s"},
                                                {"36524d", "36524d"}}) {
    EXPECT_EQ(format_duration(*parse_duration(text)), shortest);
  }
  for (const char* text : {"", "s", "-1s", "1h30", "1.2.3s", "1e3", "5 months", "1s!"}) {
    EXPECT_TRUE(contains(parse_duration(text).error().message, "is not a duration"));
  }
  EXPECT_TRUE(contains(parse_duration("36525d").error().message, "100 years"));
}

TEST(Timestamps, AreWrittenInUtc) {
  for (const auto& [text, written] : TextCases{{"2024-02-29", "2024-02-29T00:00:00.000Z"},
                                               {"2026-03-01T00:30:00.1239+01:00", "2026-02-28T23:30:00.123Z"},
                                               {"1969-12-31t23:59:59.5z", "1969-12-31T23:59:59.500Z"},
                                               {"9999-12-31T23:59:59Z", "9999-12-31T23:59:59.000Z"}}) {
    EXPECT_EQ(format_timestamp(*parse_timestamp(text)), written);
  }
  for (const char* text : {"", "2023-02-29", "2026-3-1", "2026-03-01T06:00:00", "2026-03-01T25:00:00Z",
                           "today", "0000-01-01T00:00:00+01:00", "9999-12-31T23:59:60Z"}) {
    EXPECT_FALSE(parse_timestamp(text)) << text;
  }
  EXPECT_FALSE(parse_timestamp(std::string("2026-03-01T06:00:00Z") + '\0' + "or so"));
  EXPECT_FALSE(parse_date("2026-03-01T00:00:00Z"));
}

}  // namespace
}  // namespace perdure
