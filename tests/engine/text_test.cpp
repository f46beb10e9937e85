#include "engine/base/text.hpp"

#include <gtest/gtest.h>

namespace perdure {
namespace {

TEST(PlainText, InvalidUtf8IsFoundAndRepaired) {
  EXPECT_EQ(find_invalid_utf8("aé€😀\xF4\x8F\xBF\xBF"), std::string_view::npos);
  for (const char* text :
       {"a\x80", "a\xC0\x80", "a\xE0\x9F\xBF", "a\xED\xA0\x80", "a\xF4\x90\x80\x80", "a\xE2\x82"}) {
    EXPECT_EQ(find_invalid_utf8(text), 1U) << text;
  }
  EXPECT_EQ(repair_utf8("\xFFé\xE2\x82"), "\uFFFDé\uFFFD\uFFFD");
}

TEST(PlainText, IsCutBetweenCharacters) {
  EXPECT_EQ(abbreviate("aé", 3), "aé");
  EXPECT_EQ(abbreviate("aéb", 2), "a...");
  EXPECT_EQ(trim("\r\n a b\t"), "a b");
  EXPECT_EQ(trim(" "), "");
}

TEST(PlainText, CannotSteerATerminalOrAUrl) {
  EXPECT_EQ(printable("\xE2\x80\xA8—\xE2\x80\xAE€\xE2\x80\xAC"), "\\u2028—\\u202e€\\u202c");
  EXPECT_EQ(printable("\x1b[2J\r\n\té\xC2\x9B\x7F"), "\\x1b[2J\\x0d\n\té\\u009b\\x7f");
  EXPECT_EQ(percent_encode("aZ9-._~ /%é"), "aZ9-._~%20%2F%25%C3%A9");
}

TEST(PlainText, SuggestsOnlyNearNames) {
  EXPECT_EQ(did_you_mean("tikets", {"report", "tickets"}), "; did you mean \"tickets\"?");
  EXPECT_EQ(did_you_mean("RUL", {"url"}), "; did you mean \"url\"?");
  EXPECT_EQ(did_you_mean("settle", {"report", "tickets"}), "");
  EXPECT_EQ(count_of(1, "task") + ", " + count_of(0, "task"), "1 task, 0 tasks");
}

}  // namespace
}  // namespace perdure
