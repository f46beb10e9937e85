#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>

namespace perdure {

// A folder's files by name.
using FolderImage = std::map<std::string, std::string>;

inline std::string bytes_of_file(const std::filesystem::path& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

inline FolderImage image_of_folder(const std::string& path) {
  FolderImage files;
  for (const auto& entry : std::filesystem::directory_iterator(path)) {
    files[entry.path().filename()] = bytes_of_file(entry.path());
  }
  return files;
}

inline void restore_folder(const std::string& path, const FolderImage& files) {
  std::filesystem::remove_all(path);
  std::filesystem::create_directories(path);
  for (const auto& [name, bytes] : files) std::ofstream(std::filesystem::path(path) / name) << bytes;
}

}  // namespace perdure
