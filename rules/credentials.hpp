#pragma once

#include <string_view>

namespace holdfast::rules {

/// Whether a header's name suggests a secret, such as `Cookie` or `X-CSRF-Token`. Applications
/// invent their own, so this goes by how the name ends.
bool is_credential(std::string_view header);

}  // namespace holdfast::rules
