#pragma once

// The parts of the target `records` that read whole files.

#include <string_view>

namespace perdure {

// Any bytes as an export; then a true export, changed as the input says.
void check_export_file(std::string_view input);
// Any bytes as a log or MANIFEST; then each line as a fragment with a true checksum.
void check_log_file(std::string_view input);

}  // namespace perdure
