#pragma once

#include <memory>

#include "journal/store.hpp"

namespace perdure {

// A store that lasts as long as the object, for tests, simulation and runs that need not survive.
std::unique_ptr<Store> make_memory_store();

}  // namespace perdure
