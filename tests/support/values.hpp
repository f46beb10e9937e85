#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "engine/base/json.hpp"

namespace perdure {

// The value of JSON text that the test knows to be valid.
inline Json json_of(std::string_view text) { return *parse_json(text, Limits::kStoredNesting); }

// For EXPECT_TRUE(contains(message, "part")), showing the whole text on failure.
inline testing::AssertionResult contains(std::string_view text, std::string_view part) {
  if (text.find(part) != std::string_view::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << '"' << part << "\" is not in: " << text;
}

}  // namespace perdure
