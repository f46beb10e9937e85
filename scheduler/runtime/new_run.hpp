#pragma once

#include <memory>
#include <optional>
#include <string>

#include "scheduler/runtime/runtime.hpp"

namespace perdure {

// Refuses to set a DAG's run going in a program that embeds the library.
Result<void> check_driver(const Runtime& runtime, Driver driver);
// An errors::kQueueFull if this many more runs would not fit.
Result<void> check_room(std::size_t unfinished, std::size_t room, std::size_t more);

// Such as refunds@2026-03-01T06:00:00Z. Creating a run is atomic, so a tick makes one at most.
std::string tick_run_id(std::string_view dag, Timestamp tick);

// Such as refunds-20260301-060000-9f3a1c07.
std::string make_run_id(std::string_view dag, Timestamp now);

// As hexadecimal digits, from the system's generator.
std::string random_hex(std::size_t bytes);

}  // namespace perdure
