#pragma once

#include <string_view>
#include <variant>

#include "rules/result.hpp"

/// The `_method` parameter, with which Rails, Laravel and others let a POST act as another method.
namespace holdfast::rules {

bool query_overrides_method(std::string_view query);

/// Whether a framework might look for `_method` in a POST body of this type.
bool may_override_method(std::string_view content_type);

/// The method that a POST with this body stands for. Refuses what frameworks disagree about.
std::variant<std::string_view, Rejection> overriding_method(std::string_view content_type,
                                                            std::string_view body);

}  // namespace holdfast::rules
