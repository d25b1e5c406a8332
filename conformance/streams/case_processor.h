// The processors that a case can name. README.md defines them.

#ifndef CONFORMANCE_STREAMS_CASE_PROCESSOR_H_
#define CONFORMANCE_STREAMS_CASE_PROCESSOR_H_

#include <string>

#include "conformance/streams/case_node.h"
#include "streams/streams.h"

namespace ksim::conformance {

class CaseProcessor final : public streams::Processor<std::string, std::string> {
 public:
  // `store_type` is that of the node's store, if it has one.
  CaseProcessor(CaseNode node, std::string store_type);

  void Init(Context& context) override;
  void Process(const Input& record, Context& context) override {
    Input copy = record;
    (this->*on_record_)(copy, context);
  }

 private:
  void Commands(Input& record, Context& context);
  void Dedupe(Input& record, Context& context);
  void Batch(Input& record, Context& context);
  void Pass(Input& record, Context& context);
  void AddHeader(Input& record, Context& context);
  void TakeHeader(Input& record, Context& context);
  void Route(Input& record, Context& context);
  void Shift(Input& record, Context& context);
  void Describe(Input& record, Context& context);

  void ReleaseBatch(absl::Time now, Context& context);
  void Tick(absl::Time now, Context& context);

  CaseNode node_;
  std::string store_type_;
  void (CaseProcessor::*on_record_)(Input&, Context&);
  streams::Cancellable schedule_;
  int64_t ticks_ = 0;
};

}  // namespace ksim::conformance

#endif  // CONFORMANCE_STREAMS_CASE_PROCESSOR_H_
