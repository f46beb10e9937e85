#pragma once

// The folders that `files` triggers watch are often inside the DAG folder, and others may write to them. A
// file that is dropped there must never run as a DAG.

#include <memory>
#include <string>
#include <vector>

#include "engine/dag/triggers.hpp"
#include "scheduler/services/folder/folder_scanner.hpp"

namespace perdure {

// The trigger's pattern as an absolute one, for glob().
std::string absolute_file_pattern(const Dag& dag, const FilesSource& source);

// Gives an error to each of the files that is in or below a folder which another of them, or one of the
// running DAGs, watches.
void refuse_dropped_dags(std::vector<ScannedFile>& files, std::vector<std::shared_ptr<const Dag>> running);

}  // namespace perdure
