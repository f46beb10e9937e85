#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <sstream>

namespace perdure {

// As rc::check, but with the same cases in every run, so that a failure comes from the change under test.
template <class Property>
testing::AssertionResult holds_for_all(Property property) {
  rc::detail::TestParams params;
  params.seed = 1;
  rc::detail::TestListenerAdapter silent;
  const rc::detail::TestResult result =
      rc::detail::checkTestable(std::move(property), rc::detail::TestMetadata(), params, silent);
  if (result.is<rc::detail::SuccessResult>()) return testing::AssertionSuccess();
  std::ostringstream report;
  printResultMessage(result, report);
  return testing::AssertionFailure() << report.str();
}

// Text that is made of these parts, which random bytes would seldom spell.
inline rc::Gen<std::string> text_made_of(std::vector<std::string> parts) {
  const auto drawn = rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(std::move(parts)));
  return rc::gen::map(rc::gen::scale(0.1, drawn), [](const std::vector<std::string>& all) {
    std::string text;
    for (const std::string& part : all) text += part;
    return text;
  });
}

// Valid UTF-8 that holds what JSON, YAML, URLs and shells give a meaning to.
inline rc::Gen<std::string> awkward_text() {
  return text_made_of({"a",    "0", "1.10", " ",    "\n",   "\r",     "\t",     "\"",    "'",  "\\",
                       "/",    "#", "%",    "+",    "&",    "=",      "?",      ": ",    "<<", "~",
                       "null", "é", "😀",   "\x01", "\x7F", "\u0085", "\u2028", "\uFEFF"});
}

}  // namespace perdure
