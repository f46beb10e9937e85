#include "scheduler/runtime/new_run.hpp"

#include <fmt/core.h>
#include <openssl/rand.h>

#include "engine/base/text.hpp"

namespace perdure {

Result<void> check_driver(const Runtime& runtime, Driver driver) {
  if (driver != Driver::kDag || runtime.runs_dags()) return {};
  return Error{errors::kConflict,
               "a program that embeds the library holds this data folder, and it runs no DAGs; wait until it "
               "has let the folder go, or give DAGs a folder of their own with --data"};
}

Result<void> check_room(std::size_t unfinished, std::size_t room, std::size_t more) {
  if (more == 0 || unfinished + more <= room) return {};
  return Error{
      errors::kQueueFull,
      fmt::format("the queue holds {} unfinished runs at most and has {}, so {} more cannot be taken; try "
                  "again later, or raise --queue-size of `perdure serve`",
                  room, unfinished, more)};
}

std::string tick_run_id(std::string_view dag, Timestamp tick) {
  const std::string time = format_timestamp(tick);
  return fmt::format("{}@{}Z", dag, time.substr(0, time.find('.')));
}

std::string make_run_id(std::string_view dag, Timestamp now) {
  std::string time = format_timestamp(now).substr(0, std::string_view("2026-03-01T06:00:00").size());
  std::erase_if(time, [](char c) { return c == '-' || c == ':'; });
  time[time.find('T')] = '-';
  return fmt::format("{}-{}-{}", dag.substr(0, Limits::kNameBytes / 2), time, random_hex(4));
}

std::string random_hex(std::size_t bytes) {
  std::vector<std::uint8_t> random(bytes);
  PERDURE_CHECK(RAND_bytes(random.data(), static_cast<int>(random.size())) == 1);
  return to_hex(random);
}

}  // namespace perdure
