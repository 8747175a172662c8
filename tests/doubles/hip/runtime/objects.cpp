// The HIP double's tables of live handles and allocations. See objects.h.
#include "objects.h"

#include <map>
#include <mutex>

namespace {

struct Objects {
    std::mutex mutex;
    std::map<std::pair<std::string, const void *>, int> owners;
    std::map<const char *, Allocation> allocations;
};
// The tables are never destroyed, since threads may call during exit.
Objects &objects = *new Objects;

}  // namespace

void add_handle(const char *type, const void *handle, int device) {
    const std::lock_guard lock(objects.mutex);
    objects.owners[{type, handle}] = device;
}

int owner_of_handle(const char *type, const void *handle) {
    const std::lock_guard lock(objects.mutex);
    const auto found = objects.owners.find({type, handle});
    if (found == objects.owners.end()) refuse(std::string("the ") + type + " is not live");
    return found->second;
}

void remove_handle(const char *type, const void *handle) {
    const std::lock_guard lock(objects.mutex);
    if (!objects.owners.erase({type, handle})) refuse(std::string("the ") + type + " is not live");
}

void add_allocation(const void *start, size_t bytes, Origin origin, int device) {
    const std::lock_guard lock(objects.mutex);
    const Allocation allocation = {static_cast<const char *>(start), bytes, origin, device};
    // A module's variables stay listed after it is unloaded, so remove stale entries in this range.
    auto &all = objects.allocations;
    all.erase(all.lower_bound(allocation.start), all.lower_bound(allocation.start + bytes));
    all.emplace(allocation.start, allocation);
}

std::optional<Allocation> allocation_at(const void *address) {
    const std::lock_guard lock(objects.mutex);
    auto next = objects.allocations.upper_bound(static_cast<const char *>(address));
    if (next == objects.allocations.begin()) return std::nullopt;
    const Allocation &found = (--next)->second;
    return address < found.start + found.bytes ? std::optional(found) : std::nullopt;
}

Allocation remove_allocation(const void *start, std::initializer_list<Origin> origins) {
    const std::lock_guard lock(objects.mutex);
    if (const auto found = objects.allocations.extract(static_cast<const char *>(start)))
        for (Origin origin : origins)
            if (found.mapped().origin == origin) return found.mapped();
    refuse("no allocation of its kind starts at the address");
}
