#include "engine/base/digest.hpp"

#include <openssl/evp.h>

#include <memory>

#include "engine/base/check.hpp"

namespace perdure {

Digest sha256(std::initializer_list<std::string_view> parts) {
  // Looking the algorithm up costs more than hashing a record, so each thread does it once.
  thread_local const std::unique_ptr<EVP_MD, void (*)(EVP_MD*)> algorithm(
      EVP_MD_fetch(nullptr, "SHA256", nullptr), EVP_MD_free);
  thread_local const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(),
                                                                                EVP_MD_CTX_free);
  Digest digest{};
  PERDURE_CHECK(EVP_DigestInit_ex(context.get(), algorithm.get(), nullptr) == 1);
  for (const std::string_view part : parts) {
    PERDURE_CHECK(EVP_DigestUpdate(context.get(), part.data(), part.size()) == 1);
  }
  PERDURE_CHECK(EVP_DigestFinal_ex(context.get(), digest.data(), nullptr) == 1);
  return digest;
}

std::string to_hex(std::span<const std::uint8_t> bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  hex.reserve(bytes.size() * 2);
  for (const std::uint8_t byte : bytes) {
    hex += kDigits[byte / 16];
    hex += kDigits[byte % 16];
  }
  return hex;
}

std::string_view as_chars(std::span<const std::uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace perdure
