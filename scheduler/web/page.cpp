#include "scheduler/web/page.hpp"

#include <algorithm>
#include <array>

#include "scheduler/web/page_files.hpp"

namespace perdure {
namespace {

struct PageFile {
  std::string_view name;
  std::string_view type;
  std::string_view (*content)();
};

constexpr std::array<PageFile, 4> kPageFiles{{{"", "text/html; charset=utf-8", page_html},
                                              {"page.js", "text/javascript; charset=utf-8", page_script},
                                              {"page.css", "text/css; charset=utf-8", page_styles},
                                              {"icon.svg", "image/svg+xml", page_icon}}};

// Trusted Types with no policy turns every way from a string to markup or code into an error.
constexpr const char* kContentPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
    "trusted-types 'none'";

}  // namespace

bool has_page() { return !page_html().empty(); }

std::optional<ApiResponse> page_response(const ApiRequest& request) {
  if (request.method != "GET" || request.path.size() > 1) return std::nullopt;
  const std::string_view name = request.path.empty() ? std::string_view() : request.path.front();
  const auto* file = std::ranges::find(kPageFiles, name, &PageFile::name);
  if (file == kPageFiles.end()) return std::nullopt;
  if (!has_page()) {
    return error_response(404, {errors::kNotFound,
                                "this build has no web page; build it with the CMake option PERDURE_WEB on"});
  }
  return ApiResponse{200,
                     std::string(file->content()),
                     std::string(file->type),
                     {{"Content-Security-Policy", kContentPolicy},
                      {"Cross-Origin-Opener-Policy", "same-origin"},
                      {"Cross-Origin-Resource-Policy", "same-origin"},
                      {"Referrer-Policy", "no-referrer"}}};
}

}  // namespace perdure
