// Asio's own non-template code, compiled once (BOOST_ASIO_SEPARATE_COMPILATION).
// Asio 1.81 uses std::exchange without including this.
#include <utility>

#include <boost/asio/impl/src.hpp>
