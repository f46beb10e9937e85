#pragma once

// What a data folder holds.

#include <memory>
#include <string>

#include "journal/store.hpp"

namespace perdure {

std::string store_path_in(const std::string& data_directory);
std::string socket_path_in(const std::string& data_directory);
// Where a restore builds the store.
std::string restoring_path_in(const std::string& data_directory);
bool has_store(const std::string& data_directory);

// A daemon on a shared store leaves its name in the folder, which then gets no store of its own by mistake.
Result<void> note_shared_store(const std::string& data_directory, const std::string& place);
void forget_shared_store(const std::string& data_directory);
// Or "".
std::string shared_store_noted_in(const std::string& data_directory);
bool belongs_to_shared_store(const std::string& data_directory);

// Creates the folder if need be, for its owner alone.
Result<void> prepare_data_folder(const std::string& data_directory);
Result<std::unique_ptr<Store>> open_store_in(const std::string& data_directory);

}  // namespace perdure
