#pragma once

#include <exception>
#include <string>
#include <type_traits>

#include "engine/base/result.hpp"
#include "engine/base/text.hpp"

namespace perdure {

// What the function returns, or words for what it threw.
template <class Function>
Result<std::invoke_result_t<Function>, Error> caught(const Function& function) {
  constexpr std::size_t kShownBytes = 2000;
  constexpr const char* kType = "InternalError";
  try {
    return function();
  } catch (const std::exception& thrown) {
    return Error{kType, "it threw an exception: " + abbreviate(repair_utf8(thrown.what()), kShownBytes)};
  } catch (...) {
    return Error{kType, "it threw an exception"};
  }
}

}  // namespace perdure
