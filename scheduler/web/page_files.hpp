#pragma once

// Embedded by cmake/web.cmake. All are empty in a build without the page.

#include <string_view>

namespace perdure {

std::string_view page_html();
std::string_view page_script();
std::string_view page_styles();
std::string_view page_icon();

}  // namespace perdure
