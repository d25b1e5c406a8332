// A machine's disk, in memory. It outlives the processes that mount it.

#ifndef SIM_KERNEL_DISK_H_
#define SIM_KERNEL_DISK_H_

#include <map>
#include <memory>
#include <string>

#include "kafka/files.h"
#include "sim/kernel/random.h"

namespace ksim::sim {

class Disk {
 public:
  // Holds the folders / and /tmp. Relative paths start at /.
  explicit Disk(Random random = Random(0));

  // The disk must outlive the result. Cuts any earlier mount.
  std::unique_ptr<FileSystem> Mount();
  // As when a process dies: its locks are released, and all calls on its mount and files fail.
  void Cut();
  // Cuts, and leaves each file at a seeded length between what was synced and what was written.
  // Changes to names count as synced.
  void LosePower();
  // Cuts, and leaves the disk as new.
  void Wipe();

  // While it is full, appending fails. While it fails, so do reading and syncing. Faults overlap,
  // so each counts: +1 begins one, and -1 ends it.
  void CountFull(int change) { health_->full += change; }
  void CountFailing(int change) { health_->failing += change; }
  bool used() const { return paths_.size() > 2; }

 private:
  struct Health {
    int full = 0;
    int failing = 0;
  };
  struct Inode;
  struct Session;
  class OpenFile;
  class HeldLock;
  class MountedDisk;

  Random random_;
  std::shared_ptr<Health> health_ = std::make_shared<Health>();
  std::map<std::string, std::shared_ptr<Inode>> paths_;  // A folder has no inode.
  std::shared_ptr<Session> session_;
};

}  // namespace ksim::sim

#endif  // SIM_KERNEL_DISK_H_
