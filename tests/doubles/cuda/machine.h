// A mock CUDA over host memory, with only the calls that the cuDLA tests reach. It runs no kernels.
// Each stream is a thread, so unordered work really does run out of order.
#pragma once

#include <cuda.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>

// Streams are never freed, since their threads may outlive `main`.
struct CUstream_st {
    CUstream_st();
    // Returns a future that is ready once the work has run. During a capture, refuses the work and
    // returns an empty future.
    std::shared_future<void> enqueue(std::function<void()> work);
    // Returns the future of the last work queued, or an empty future if there has been none.
    std::shared_future<void> latest();

    std::atomic<bool> is_capturing{false};

private:
    std::mutex mutex;
    std::condition_variable has_work;
    std::deque<std::packaged_task<void()>> queue;
    std::shared_future<void> last;
};

// Returns the stream behind a handle. All default streams are one ordinary stream here.
CUstream_st &resolve(CUstream stream);

// New memory is filled with 0xa5. Freed memory is filled with 0xdd and never reused, so that a read
// after the free gives wrong values.
void *allocate(size_t bytes);
bool release(void *memory);
