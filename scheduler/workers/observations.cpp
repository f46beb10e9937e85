#include "scheduler/workers/observations.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/replay/proof.hpp"

namespace perdure {
namespace {

constexpr std::size_t kMostObservations = 32;

enum class ConnectionFate : std::uint8_t { kRefused, kLost };
constexpr auto names_of(ConnectionFate) { return names("refused", "lost"); }

Result<Delivery> read_observation(Inputs& seen) {
  Delivery delivery = Delivery::kSucceeded;
  // A good status or exit code beside an error says that the error came after the call was carried out.
  const auto add = [&](Delivery sign) {
    delivery = std::max(delivery, sign == Delivery::kSucceeded ? Delivery::kErrored : sign);
  };
  if (seen.text("exception")) add(Delivery::kErrored);
  if (seen.flag("is_error")) add(Delivery::kObjected);
  if (seen.flag("no_effect")) add(Delivery::kRefused);
  if (const auto code = seen.number("exit_code")) add(delivery_of_exit_code(static_cast<int>(*code)));
  const bool has_retry_after = seen.flag("retry_after");
  if (const auto status = seen.number("http_status"))
    add(delivery_of_status(static_cast<int>(*status), has_retry_after));
  if (const auto code = seen.any("rpc_code")) {
    if (!code->is_int64()) return Error{errors::kUsage, R"("rpc_code" must be a whole number)"};
    add(delivery_of_rpc_error(code->get_int64()));
  }
  if (const auto fate = seen.choice<ConnectionFate>("connection"))
    add(*fate == ConnectionFate::kRefused ? Delivery::kNotSent : Delivery::kUnknown);
  PERDURE_TRY(seen.finish());
  if (delivery != Delivery::kSucceeded) return delivery;
  return Error{
      errors::kUsage,
      R"(each of "saw" needs an exception, exit_code, is_error, http_status, rpc_code, connection or no_effect)"};
}

}  // namespace

Result<std::optional<Delivery>> read_observations(std::vector<Inputs> observations) {
  if (observations.size() > kMostObservations)
    return Error{errors::kUsage, fmt::format(R"("saw" has more than {} items)", kMostObservations)};
  std::optional<Delivery> least_certain;
  for (Inputs& seen : observations) {
    PERDURE_ASSIGN(const Delivery delivery, read_observation(seen));
    least_certain = std::max(least_certain.value_or(delivery), delivery);
  }
  return least_certain;
}

}  // namespace perdure
