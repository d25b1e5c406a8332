// Text as Java sees it, for the rules that brokers state in terms of a String.

#ifndef SIM_BROKER_UTF16_H_
#define SIM_BROKER_UTF16_H_

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace ksim::sim {

inline std::u16string Utf16(std::string_view utf8) {
  std::u16string units;
  for (size_t i = 0; i < utf8.size();) {
    const auto lead = static_cast<uint8_t>(utf8[i++]);
    uint32_t code = lead & (0x7fU >> std::countl_one(lead));
    for (; i < utf8.size() && (utf8[i] & 0xc0) == 0x80; ++i) code = code << 6 | (utf8[i] & 0x3f);
    if (code > 0xffff) units += static_cast<char16_t>(0xd7c0 + (code >> 10));
    units += static_cast<char16_t>(code > 0xffff ? 0xdc00 | (code & 0x3ff) : code);
  }
  return units;
}

}  // namespace ksim::sim

#endif  // SIM_BROKER_UTF16_H_
