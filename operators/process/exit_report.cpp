#include "operators/process/exit_report.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include <cstring>

#include "engine/base/characters.hpp"
#include "engine/base/text.hpp"
#include "engine/replay/proof.hpp"

namespace perdure {
namespace {

constexpr std::size_t kErrorTailBytes = 2000;

std::string name_of_signal(int signal) {
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", signal);
}

}  // namespace

ToolReply judge_exit(std::optional<int> status) {
  const auto failed = [](Delivery delivery, std::string what) {
    return ToolReply{delivery, {}, {FailureClass::kTransient, errors::kCommandFailed, std::move(what)}};
  };
  if (!status) return failed(Delivery::kUnknown, "ended, but its exit code was lost");
  if (WIFSIGNALED(*status)) {
    return failed(Delivery::kUnknown, "was killed by " + name_of_signal(WTERMSIG(*status)));
  }
  const int code = WEXITSTATUS(*status);
  const Delivery delivery = delivery_of_exit_code(code);
  if (delivery == Delivery::kSucceeded) return {.delivery = delivery, .status = code};
  if (delivery != Delivery::kUnknown) {
    ToolReply reply = failed(delivery, fmt::format("exited with code {}", code));
    reply.status = code;
    return reply;
  }
  return failed(Delivery::kUnknown,
                fmt::format("exited with code {}, as when a process it ran is killed by {}", code,
                            name_of_signal(code - 128)));
}

void ErrorTail::append(std::string_view text) {
  text_ += text;
  if (text_.size() <= kErrorTailBytes) return;
  std::size_t from = text_.size() - kErrorTailBytes;
  while (continues_character(text_[from])) ++from;
  text_.replace(0, from, "...");
}

std::string ErrorTail::as_suffix() const {
  const std::string_view tail = trim(text_);
  return tail.empty() ? "" : ": " + std::string(tail);
}

}  // namespace perdure
