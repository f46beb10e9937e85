#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "scheduler/services/folder/folder_scanner.hpp"

namespace perdure {

// A scratch folder with `dags` in it. Names are from the scratch folder.
class DagFolderTest : public testing::Test {
 protected:
  static constexpr std::string_view kDag = "tasks: {a: {value: 1}}\n";
  static constexpr std::string_view kEditedDag = "tasks: {a: {value: 2}}\n";
  static constexpr std::string_view kInclude = "models: {m: {api: scripted, answers: [one]}}\n";

  DagFolderTest() : root_(testing::TempDir() + "perdure-folder-XXXXXX") {
    EXPECT_NE(::mkdtemp(root_.data()), nullptr);
    std::filesystem::create_directory(at("dags"));
  }
  ~DagFolderTest() override { std::filesystem::remove_all(root_); }

  std::string at(std::string_view name) const { return root_ + "/" + std::string(name); }

  void write(std::string_view name, std::string_view bytes) const {
    std::filesystem::create_directories(std::filesystem::path(at(name)).parent_path());
    std::ofstream(at(name), std::ios::binary) << bytes;
  }

  // Makes or replaces the link in one step.
  void link(std::string_view name, std::string_view target) const {
    std::filesystem::create_symlink(target, at(".new-link"));
    std::filesystem::rename(at(".new-link"), at(name));
  }

  // As in "+valid.yaml !broken.yaml -removed.yaml", with names from `dags`.
  std::string summary(const FolderChange& change) const {
    std::string text = change.fault.empty() ? "" : " fault";
    const std::size_t prefix = at("dags/").size();
    for (const ScannedFile& file : change.changed) {
      EXPECT_TRUE(file.path.starts_with(at("dags/"))) << file.path;
      text += (file.compiled.dag ? " +" : " !") + file.path.substr(prefix);
    }
    for (const std::string& path : change.removed) text += " -" + path.substr(prefix);
    return text.empty() ? text : text.substr(1);
  }

 private:
  std::string root_;
};

}  // namespace perdure
