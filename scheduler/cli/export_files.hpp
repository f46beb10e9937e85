#pragma once

#include <cstdio>
#include <memory>
#include <string>

#include "engine/base/result.hpp"

namespace perdure {

// By its spelling alone, so that no file lying about can stand in for a stored run.
bool names_an_export(std::string_view word);

using ExportFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

// "-" is standard input.
Result<ExportFile> open_export(const std::string& path);

}  // namespace perdure
