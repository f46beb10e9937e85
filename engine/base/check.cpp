#include "engine/base/check.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>

namespace perdure {

void check_failed(const char* condition, const char* file, int line) {
  fmt::print(stderr, "perdure: internal error at {}:{}: {}\n", file, line, condition);
  std::abort();
}

}  // namespace perdure
