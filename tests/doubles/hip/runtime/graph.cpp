// The HIP double's captures and graphs. Node handles are CUDA's own, and are not checked.

#include <pthread.h>

#include <vector>

#include "objects.h"

namespace {

cudaStreamCaptureMode mode_of(hipStreamCaptureMode mode) {
    switch (mode) {
        SAME(StreamCaptureModeGlobal); SAME(StreamCaptureModeThreadLocal); SAME(StreamCaptureModeRelaxed);
        UNKNOWN(mode);
    }
}

hipStreamCaptureStatus capture_status_of(cudaStreamCaptureStatus status) {
    switch (status) {
        case cudaStreamCaptureStatusNone: return hipStreamCaptureStatusNone;
        case cudaStreamCaptureStatusActive: return hipStreamCaptureStatusActive;
        case cudaStreamCaptureStatusInvalidated: return hipStreamCaptureStatusInvalidated;
        UNKNOWN(status);
    }
}

hipStreamCaptureStatus capture_status_of(hipStream_t stream) {
    cudaStreamCaptureStatus status;
    forward(cudaStreamIsCapturing(twin(stream), &status));
    return capture_status_of(status);
}

// Refuses a graph with branches, in which AMD's scheduler can drop an edge. Returns the number of
// nodes.
size_t check_is_chain(cudaGraph_t graph) {
    size_t count, roots;
    forward(cudaGraphGetNodes(graph, nullptr, &count));
    forward(cudaGraphGetRootNodes(graph, nullptr, &roots));
    std::vector<cudaGraphNode_t> nodes(count);
    if (count > 0) forward(cudaGraphGetNodes(graph, nodes.data(), &count));
    for (cudaGraphNode_t node : nodes) {
        size_t successors;
        forward(cudaGraphNodeGetDependentNodes(node, nullptr, nullptr, &successors));
        if (roots > 1 || successors > 1) refuse("the graph has branches");
    }
    return count;
}

// AMD's instantiation recurses once for each node, so a long graph can overflow the thread's stack.
void check_stack_holds(size_t nodes) {
    constexpr size_t FRAME_BYTES = 128;
    pthread_attr_t thread;
    size_t bytes;
    pthread_getattr_np(pthread_self(), &thread);
    pthread_attr_getstacksize(&thread, &bytes);
    pthread_attr_destroy(&thread);
    if (nodes * FRAME_BYTES > bytes) refuse("the thread's stack would overflow");
}

}  // namespace

bool is_capturing(hipStream_t stream) { return capture_status_of(stream) != hipStreamCaptureStatusNone; }

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode *mode) {
    static thread_local hipStreamCaptureMode own = hipStreamCaptureModeGlobal;
    HIP({
        cudaStreamCaptureMode translated = mode_of(*mode);
        forward(cudaThreadExchangeStreamCaptureMode(&translated));
        std::swap(own, *mode);
    });
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
    HIP({ forward(cudaStreamBeginCapture(twin(stream), mode_of(mode))); });
}

hipError_t hipStreamBeginCaptureToGraph(hipStream_t stream, hipGraph_t graph, const hipGraphNode_t *nodes, const hipGraphEdgeData *edges,
                                        size_t count, hipStreamCaptureMode mode) {
    HIP({
        require(!edges, hipErrorNotSupported);
        require((nodes != nullptr) == (count > 0));
        forward(cudaStreamBeginCaptureToGraph(twin(stream), twin(graph), reinterpret_cast<const cudaGraphNode_t *>(nodes), nullptr, count,
                                              mode_of(mode)));
    });
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus *status) {
    HIP({ *status = capture_status_of(stream); });
}

hipError_t hipStreamGetCaptureInfo_v2(hipStream_t stream, hipStreamCaptureStatus *status, unsigned long long *id, hipGraph_t *graph,
                                      const hipGraphNode_t **nodes, size_t *count) {
    HIP({
        cudaStreamCaptureStatus found;
        cudaGraph_t recording = nullptr;
        forward(cudaStreamGetCaptureInfo(twin(stream), &found, id, &recording, reinterpret_cast<const cudaGraphNode_t **>(nodes), nullptr, count));
        *status = capture_status_of(found);
        if (found == cudaStreamCaptureStatusActive) create(graph, [&](auto made) { return *made = recording, cudaSuccess; }, owner(stream));
    });
}

hipError_t hipStreamUpdateCaptureDependencies(hipStream_t stream, hipGraphNode_t *nodes, size_t count, unsigned flags) {
    HIP({
        const unsigned translated = translate_flags(flags, {{hipStreamSetCaptureDependencies, cudaStreamSetCaptureDependencies}});
        forward(cudaStreamUpdateCaptureDependencies(twin(stream), reinterpret_cast<cudaGraphNode_t *>(nodes), nullptr, count, translated));
    });
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *graph) {
    HIP({ create(graph, [&](auto made) { return cudaStreamEndCapture(twin(stream), made); }, owner(stream)); });
}

hipError_t hipGraphAddChildGraphNode(hipGraphNode_t *node, hipGraph_t graph, const hipGraphNode_t *after, size_t count, hipGraph_t child) {
    HIP({
        forward(cudaGraphAddChildGraphNode(reinterpret_cast<cudaGraphNode_t *>(node), twin(graph), reinterpret_cast<const cudaGraphNode_t *>(after),
                                           count, twin(child)));
    });
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
    HIP({ forward(cudaGraphDestroy(take(graph))); });
}

hipError_t hipGraphKernelNodeSetParams(hipGraphNode_t node, const hipKernelNodeParams *launch) {
    HIP({
        if (launch->extra) refuse("arguments in a buffer");
        const dim3 grid = launch->gridDim, block = launch->blockDim;
        CUDA_KERNEL_NODE_PARAMS translated;
        // AMD checks the new shape against the old kernel.
        forward(cuGraphKernelNodeGetParams(reinterpret_cast<CUgraphNode>(node), &translated));
        check_launch(translated.func, grid, block, launch->sharedMemBytes);
        translated = {twin(static_cast<hipFunction_t>(launch->func)), grid.x, grid.y, grid.z, block.x, block.y, block.z,
                      launch->sharedMemBytes, launch->kernelParams, nullptr, nullptr, nullptr};
        forward(cuGraphKernelNodeSetParams(reinterpret_cast<CUgraphNode>(node), &translated));
    });
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t *runnable, hipGraph_t graph, unsigned long long flags) {
    HIP({
        if (owner(graph) != current_device) refuse("the graph is not the current device's");
        check_stack_holds(check_is_chain(twin(graph)));
        create(runnable, [&](auto made) { return cudaGraphInstantiateWithFlags(made, twin(graph), translate_flags(flags, {})); });
    });
}

hipError_t hipGraphExecDestroy(hipGraphExec_t runnable) {
    HIP({ forward(cudaGraphExecDestroy(take(runnable))); });
}

hipError_t hipGraphLaunch(hipGraphExec_t runnable, hipStream_t stream) {
    HIP({ forward(cudaGraphLaunch(twin(runnable), twin(stream))); });
}

hipError_t hipGraphUpload(hipGraphExec_t runnable, hipStream_t stream) {
    // Only check that both handles are live.
    HIP({ owner(runnable), owner(stream); });
}
