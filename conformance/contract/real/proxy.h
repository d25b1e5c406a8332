// A Link to real brokers: a loopback proxy that can hold one request back.

#ifndef CONFORMANCE_CONTRACT_REAL_PROXY_H_
#define CONFORMANCE_CONTRACT_REAL_PROXY_H_

#include <memory>
#include <vector>

#include "conformance/contract/cluster.h"

namespace ksim::contract {

std::unique_ptr<Link> NewProxy(const std::vector<int>& broker_ports);

}  // namespace ksim::contract

#endif  // CONFORMANCE_CONTRACT_REAL_PROXY_H_
