#include "engine/base/line_diff.hpp"

#include <gtest/gtest.h>

namespace perdure {
namespace {

TEST(LineDiff, MarksWhatWentAndWhatCame) {
  EXPECT_EQ(line_diff("a\nb", "a\nb"), "");
  EXPECT_EQ(line_diff("", "a"), "+a\n");
  EXPECT_EQ(line_diff("a\nb", ""), "-a\n-b\n");
  EXPECT_EQ(line_diff("a", "a\n"), " a\n+\n");
  EXPECT_EQ(line_diff("a\nb\nc\nd", "x\nb\nd\ny"), "-a\n+x\n b\n-c\n d\n+y\n");
}

TEST(LineDiff, KeepsThreeLinesAroundAChange) {
  EXPECT_EQ(line_diff("1\n2\n3\n4\n5\nx\n6\n7\n8\n9", "1\n2\n3\n4\n5\ny\n6\n7\n8\n9"),
            "@@\n 3\n 4\n 5\n-x\n+y\n 6\n 7\n 8\n@@\n");
}

TEST(LineDiff, TakesTextsThatAreTooLongToAlignAsReplaced) {
  std::string middle;
  for (int line = 0; line < 3000; ++line) middle += "same\n";
  const std::string diff = line_diff("a\n" + middle + "b", "x\n" + middle + "y");
  EXPECT_TRUE(diff.starts_with("-a\n-same\n"));
  EXPECT_TRUE(diff.ends_with("+same\n+y\n"));
}

}  // namespace
}  // namespace perdure
