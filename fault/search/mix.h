// Which kinds of fault a search draws, and how often.

#ifndef FAULT_SEARCH_MIX_H_
#define FAULT_SEARCH_MIX_H_

#include <span>
#include <vector>

#include "fault/search/census.h"
#include "fault/search/options.h"

namespace ksim::fault {

template <typename T>
struct Weighted {
  T value;
  int weight;
};

using Mix = std::vector<Weighted<Kind>>;

// Whether the options name the kind, in place of the default mix or beside it.
bool AsksFor(const SearchOptions& options, Kind kind);

// The kinds that the options allow and that the scenario has a target for.
Mix MixFor(const SearchOptions& options, const Census& census);

// Ends a process's life.
bool Restarts(Kind kind);
bool NeedsDisk(Kind kind);
bool LosesBrokerData(Kind kind);

// How much a fault at the place is likely to matter: commits and transactions most.
int WeightOf(const Place& place);
// Whether clients come by even when there is nothing to do.
bool IsRoutine(const Place& place);
// Whether the kind can fire there.
bool Fits(Kind kind, const Place& place);
// The passing errors with which a healthy cluster may answer the request.
std::span<const ErrorCode> RefusalsOf(Request request);

}  // namespace ksim::fault

#endif  // FAULT_SEARCH_MIX_H_
