// Asio's sockets, as the ports use them.

#ifndef SIM_WIRE_SOCKETS_H_
#define SIM_WIRE_SOCKETS_H_

#include <fcntl.h>
#include <sys/socket.h>

#include "boost/asio/io_context.hpp"
#include "boost/asio/ip/tcp.hpp"

namespace ksim::sim::wire {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using Socket = asio::basic_stream_socket<Tcp, asio::io_context::executor_type>;
using Acceptor = asio::basic_socket_acceptor<Tcp, asio::io_context::executor_type>;
using boost::system::error_code;

// A test may start its clients as child processes, which must not keep our sockets open.
inline void KeepFromChildren(int descriptor) { fcntl(descriptor, F_SETFD, FD_CLOEXEC); }

// Closing alone would not reach a copy that a child holds between fork and exec.
template <typename AnySocket>
void Shut(AnySocket& socket) {
  if (socket.is_open()) shutdown(socket.native_handle(), SHUT_RDWR);
  socket = AnySocket(socket.get_executor());
}

}  // namespace ksim::sim::wire

#endif  // SIM_WIRE_SOCKETS_H_
