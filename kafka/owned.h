// Objects that a process gives back even when a simulation kills it.

#ifndef KAFKA_OWNED_H_
#define KAFKA_OWNED_H_

#include <memory>
#include <utility>

namespace ksim {

// Destroys an object once, for whichever of its handle and its process asks first.
class Ownership {
 public:
  template <typename T>
  explicit Ownership(T* object)
      : object_(object), destroy_([](void* owned) { delete static_cast<T*>(owned); }) {}

  bool released() const { return object_ == nullptr; }
  void Release() {
    if (!released()) destroy_(std::exchange(object_, nullptr));
  }

 private:
  void* object_;
  void (*destroy_)(void*);
};

struct OwnedDeleter {
  void operator()(const void* /*object*/) const {
    // The destructor may block, and its process be killed meanwhile: keep the record alive.
    std::shared_ptr<Ownership>(ownership)->Release();
  }

  std::shared_ptr<Ownership> ownership;
};

// A unique_ptr whose object is also freed when its process is killed. See Env::Own.
template <typename T>
using Owned = std::unique_ptr<T, OwnedDeleter>;

}  // namespace ksim

#endif  // KAFKA_OWNED_H_
