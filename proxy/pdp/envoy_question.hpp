#pragma once

#include "proxy/pdp/question.hpp"

namespace holdfast::pdp {

/// The input that opa-envoy-plugin makes of Envoy's version 3 `CheckRequest`. The request must have
/// its `arrival`.
void write_envoy_question(const Question& question, json::Writer& out);

}  // namespace holdfast::pdp
