#pragma once

// Tells the DAG files in a folder from what lies beside them: includes, data, backups.

#include <string_view>

namespace perdure {

// Whether a file or folder is hidden, belongs to a tool, or is a copy that an editor, a merge or a file
// manager left. A copy of a scheduled DAG would do all its work twice.
bool is_passed_over_name(std::string_view name);
// Whether a file's name is that of YAML or JSON, and is not passed over.
bool is_dag_file_name(std::string_view name);

// A quick guess at is_dag_file() that parses nothing. The start of a file will do.
bool looks_like_dag(std::string_view bytes);
// Whether the file is meant as a DAG, valid or not. One that `was_dag` stays one until it is plainly
// something else, so that a slip of the hand shows as an error.
bool is_dag_file(std::string_view bytes, std::string_view path, bool was_dag);

}  // namespace perdure
