cmake_minimum_required(VERSION 3.25)
project(Checkout LANGUAGES CXX)

find_package(perdure REQUIRED)
add_executable(checkout checkout.cpp)
target_link_libraries(checkout PRIVATE perdure::perdure)
