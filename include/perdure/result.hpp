#pragma once

#include <string>
#include <utility>
#include <variant>

#define PERDURE_API __attribute__((visibility("default")))

namespace perdure::v1 {

struct Error {
  std::string type;  // Such as "NotFoundError". Types are stable, and messages are not.
  std::string message;
};

// A value, or the error that prevented it. To ask for the one that is absent throws std::bad_variant_access.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : content_(std::move(value)) {}
  Result(Error error) : content_(std::move(error)) {}

  explicit operator bool() const { return content_.index() == 0; }
  T& operator*() & { return std::get<T>(content_); }
  const T& operator*() const& { return std::get<T>(content_); }
  T operator*() && { return std::get<T>(std::move(content_)); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  const Error& error() const { return std::get<Error>(content_); }

 private:
  std::variant<T, Error> content_;
};

}  // namespace perdure::v1
