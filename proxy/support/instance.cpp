#include "proxy/support/instance.hpp"

#include <sys/utsname.h>

#include "formats/text.hpp"
#include "proxy/support/random.hpp"

namespace holdfast::support {

const std::string& instance_name() {
  static const std::string name = [] {
    utsname machine{};
    ::uname(&machine);
    return text::printable(std::data(machine.nodename)) + "-" + random_id().substr(0, 8);
  }();
  return name;
}

}  // namespace holdfast::support
