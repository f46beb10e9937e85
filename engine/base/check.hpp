#pragma once

namespace perdure {

[[noreturn]] void check_failed(const char* condition, const char* file, int line);

}  // namespace perdure

// Aborts on a broken invariant, in release builds too. Bad input never reaches it.
#define PERDURE_CHECK(condition) \
  ((condition) ? static_cast<void>(0) : ::perdure::check_failed(#condition, __FILE__, __LINE__))
