#include "formats/letter_case.hpp"

#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/stringbuffer.h>
#include <unicode/uchar.h>

#include "formats/text.hpp"

namespace holdfast::text {

std::string case_folded(std::string_view text) {
  if (std::ranges::all_of(text, is_ascii)) return lowered(text);
  rapidjson::MemoryStream in(text.data(), text.size());
  rapidjson::StringBuffer out;
  for (unsigned code = 0; in.Tell() < text.size() && rapidjson::UTF8<>::Decode(in, &code);) {
    // Java compares upper and lower case too, which joins the Turkish forms of i to the usual one.
    const UChar32 plain = u_tolower(u_toupper(static_cast<UChar32>(code)));
    rapidjson::UTF8<>::Encode(out, static_cast<unsigned>(u_foldCase(plain, U_FOLD_CASE_DEFAULT)));
  }
  return {out.GetString(), out.GetSize()};
}

}  // namespace holdfast::text
