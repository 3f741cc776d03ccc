// Reading a configuration opens nothing that it names, so any text is safe to try.
#include <sys/mman.h>

#include "proxy/config/config.hpp"
#include "tests/fuzz/fuzz.hpp"

void holdfast::fuzz(std::string_view input) {
  const support::Descriptor file(::memfd_create("holdfast.yaml", 0));
  require(::write(file.get(), input.data(), input.size()) == std::ssize(input));
  formats::Problems problems;
  const config::Config config =
      config::read_config("/proc/self/fd/" + std::to_string(file.get()), problems);
  for (const formats::Problem& problem : problems.sorted())
    require(!text::has_control(problem.to_string()));
  if (!problems.empty()) return;
  require(config.gateway.workers > 0 && config.gateway.pdp.attempt_timeout > Duration(0));
  require(!text::has_control(config.gateway.pdp.endpoint.url.target) &&
          config.gateway.upstream.endpoint.url.target == "/");
}
