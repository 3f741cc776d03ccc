#pragma once

#include <vector>

#include "proxy/fleet/member.hpp"

namespace holdfast::fleet {

/// One console for many services. It has no authority: each call to a service carries the user's
/// own `Authorization`, and nothing else of theirs. Making it reads files and opens no socket.
class Fleet {
 public:
  Fleet(const Settings& settings, support::Reloader& reloader, formats::Problems& problems);

  net::Task<> serve(http::Downstream& caller);

 private:
  net::Task<http::Response> route(http::Downstream& caller);
  net::Task<http::Response> serve_api(Member* member, std::string_view target,
                                      http::Downstream& caller);
  net::Task<http::Response> relay(Member& member, std::string_view target,
                                  http::Downstream& caller) const;

  std::vector<Member> members_;
  admin::Login login_;
  Duration timeout_;
};

}  // namespace holdfast::fleet
