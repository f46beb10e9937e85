#pragma once

#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "engine/base/check.hpp"
#include "engine/base/error.hpp"

namespace perdure {

// A value, or the expected error that prevented it.
template <class T, class E = Error>
class [[nodiscard]] Result {
 public:
  template <class U = T>
    requires(std::is_convertible_v<U &&, T> && !std::is_same_v<std::remove_cvref_t<U>, E> &&
             !std::is_same_v<std::remove_cvref_t<U>, Result>)
  Result(U&& value) : content_(std::in_place_index<0>, std::forward<U>(value)) {}
  Result(E error) : content_(std::in_place_index<1>, std::move(error)) {}

  explicit operator bool() const { return content_.index() == 0; }
  T& operator*() & { return *present(std::get_if<0>(&content_)); }
  const T& operator*() const& { return *present(std::get_if<0>(&content_)); }
  T&& operator*() && { return std::move(**this); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  const E& error() const { return *present(std::get_if<1>(&content_)); }

 private:
  template <class P>
  static P* present(P* pointer) {
    PERDURE_CHECK(pointer != nullptr);
    return pointer;
  }

  std::variant<T, E> content_;
};

template <class E>
class [[nodiscard]] Result<void, E> {
 public:
  Result() = default;
  Result(E error) : error_(std::move(error)) {}

  explicit operator bool() const { return !error_.has_value(); }
  const E& error() const {
    PERDURE_CHECK(error_.has_value());
    return *error_;
  }

 private:
  std::optional<E> error_;
};

}  // namespace perdure

#define PERDURE_JOIN_EXPANDED(a, b) a##b
#define PERDURE_JOIN(a, b) PERDURE_JOIN_EXPANDED(a, b)

// Returns the error of a Result from the enclosing function.
#define PERDURE_TRY(...)                                                                         \
  do {                                                                                           \
    if (const auto& perdure_tried = (__VA_ARGS__); !perdure_tried) return perdure_tried.error(); \
  } while (false)

// The same, keeping the value: PERDURE_ASSIGN(auto port, parse_port(text));
#define PERDURE_ASSIGN(target, ...)                                                                     \
  auto PERDURE_JOIN(perdure_result_, __LINE__) = (__VA_ARGS__);                                         \
  if (!PERDURE_JOIN(perdure_result_, __LINE__)) return PERDURE_JOIN(perdure_result_, __LINE__).error(); \
  target = *std::move(PERDURE_JOIN(perdure_result_, __LINE__))  // NOLINT(bugprone-macro-parentheses)
