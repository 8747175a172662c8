// Everything in GPT-2 but its matrix products.
//
// The host defines Real, THREADS and the model's sizes. THREADS is the size of a block. It is 1 on
// the CPU, where a barrier is slow and a plain loop is fast.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS)

constexpr unsigned HEAD = WIDTH / HEADS, NO_TOKEN = ~0u;

// Lets the next kernel start, and then waits for the last one's results. So a kernel's launch
// overlaps the work before it.
__device__ void await_inputs() {
    cudaTriggerProgrammaticLaunchCompletion();
    cudaGridDependencySynchronize();
}

// Gives every thread the combined values of the block.
template <class T, class Combine> __device__ T block_reduce(T value, Combine combine) {
#if THREADS > 1
    __shared__ T of_warps[THREADS / 32];
    for (int flip = 16; flip > 0; flip /= 2) value = combine(value, __shfl_xor_sync(~0u, value, flip));
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = value;
    __syncthreads();
    value = of_warps[0];
    for (int warp = 1; warp < THREADS / 32; warp++) value = combine(value, of_warps[warp]);
    __syncthreads();
#endif
    return value;
}
__device__ float block_sum(float value) { return block_reduce(value, [](float a, float b) { return a + b; }); }
__device__ float block_max(float value) { return block_reduce(value, [](float a, float b) { return fmaxf(a, b); }); }

// Converts a matrix to Real, and transposes it. Each thread takes up to 16 columns of one row, so that
// neighbouring threads write neighbouring numbers.
template <class Stored> __global__ void transpose(const void *from, Real *to, size_t rows, size_t columns) {
    const size_t task = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    const size_t row = task < rows ? task : task % rows, first = task < rows ? 0 : task / rows * 16;
    for (size_t column = first; column < first + 16 && column < columns; column++)
        to[column * rows + row] = float(((const Stored *)from)[row * columns + column]);
}

// Looks up the tokens from `*position` on, with a block for each.
KERNEL embed(const unsigned *position, const unsigned *tokens, const Real *of_token, const Real *of_position, Real *x) {
    await_inputs();
    // A step may already be queued when the host sees NO_TOKEN.
    const size_t at = *position + blockIdx.x, token = min(tokens[at], VOCABULARY - 1u);
    for (unsigned i = threadIdx.x; i < WIDTH; i += THREADS)
        x[blockIdx.x * size_t(WIDTH) + i] = float(of_token[token * WIDTH + i]) + float(of_position[at * WIDTH + i]);
}

// Layer normalisation, with a block for each row.
KERNEL normalise(const Real *x, const Real *gain, const Real *bias, Real *y) {
    constexpr unsigned EACH = (WIDTH + THREADS - 1) / THREADS;
    const size_t row = blockIdx.x * size_t(WIDTH);
    float values[EACH], gains[EACH], biases[EACH], sum = 0, squares = 0;
    // Nothing writes the weights any more, so they can be read before the wait.
    for (unsigned k = 0, i = threadIdx.x; k < EACH; k++, i += THREADS)
        if (i < WIDTH) gains[k] = gain[i], biases[k] = bias[i];
    await_inputs();
    for (unsigned k = 0, i = threadIdx.x; k < EACH; k++, i += THREADS)
        if (i < WIDTH) sum += values[k] = x[row + i];
    const float mean = block_sum(sum) / WIDTH;
    for (unsigned k = 0, i = threadIdx.x; k < EACH; k++, i += THREADS)
        if (i < WIDTH) squares += (values[k] - mean) * (values[k] - mean);
    const float scale = rsqrtf(block_sum(squares) / WIDTH + float(EPSILON));
    for (unsigned k = 0, i = threadIdx.x; k < EACH; k++, i += THREADS)
        if (i < WIDTH) y[row + i] = (values[k] - mean) * scale * gains[k] + biases[k];
}

// Neighbouring numbers of a head, which a GPU loads together.
constexpr unsigned RUN = HEAD % 8 == 0 ? 8 : 1, RUNS = HEAD / RUN;
struct alignas(RUN == 8 ? 16 : sizeof(Real)) Run { Real items[RUN]; };

// Causal attention, with a block for each new token and head. It also adds those tokens to the cache.
//
// A row of `qkv` has a new token's queries, keys and values. The cache has the keys and values of the
// `*position` earlier tokens. Dynamic shared memory has a float for each token.
KERNEL attend(const unsigned *position, unsigned layer, const Real *qkv, Real *cache, Real *out) {
    constexpr unsigned PARTS = THREADS > RUNS ? THREADS / RUNS : 1, IN_FLIGHT = 8;
    __shared__ float query[HEAD], parts[PARTS][HEAD];
    extern __shared__ float scores[];
    await_inputs();
    const unsigned cached = *position, row = blockIdx.x, head = blockIdx.y * HEAD, count = cached + row + 1;
    const auto new_token = [=](size_t row) { return qkv + row * 3 * WIDTH + head; };
    const auto in_cache = [=](size_t token) { return cache + (token * LAYERS + layer) * 2 * WIDTH + head; };
    // Another block may still be copying a new token to the cache. A value lies WIDTH after its key.
    const auto key = [=](unsigned token) {
        const Real *old = in_cache(min(token, cached)), *fresh = new_token(max(token, cached) - cached) + WIDTH;
        return token < cached ? old : fresh;
    };

    for (unsigned i = threadIdx.x; i < HEAD; i += THREADS) {
        const Real q = new_token(row)[i], k = new_token(row)[WIDTH + i], v = new_token(row)[2 * WIDTH + i];
        query[i] = float(q) * rsqrtf(HEAD);
        in_cache(cached + row)[i] = k, in_cache(cached + row)[WIDTH + i] = v;
    }
    __syncthreads();

    float greatest = -INFINITY, total = 0;
    for (unsigned token = threadIdx.x; token < count; token += THREADS) {
        float score = 0;
        for (unsigned run = 0; run < RUNS; run++) {
            const Run keys = ((const Run *)key(token))[run];
            for (unsigned i = 0; i < RUN; i++) score += query[run * RUN + i] * float(keys.items[i]);
        }
        greatest = fmaxf(greatest, scores[token] = score);
    }
    greatest = block_max(greatest);
    for (unsigned token = threadIdx.x; token < count; token += THREADS) total += scores[token] = expf(scores[token] - greatest);
    total = block_sum(total);

    // Each part sums the weighted values of some of the tokens. It loads several before it uses any,
    // so that it waits for memory less often.
    for (unsigned task = threadIdx.x; task < PARTS * RUNS; task += THREADS) {
        const unsigned part = task / RUNS, run = task % RUNS;
        float sums[RUN] = {};
        for (unsigned first = part; first < count; first += IN_FLIGHT * PARTS) {
            Run values[IN_FLIGHT];
            for (unsigned k = 0; k < IN_FLIGHT; k++) values[k] = ((const Run *)(key(min(first + k * PARTS, count - 1)) + WIDTH))[run];
            for (unsigned k = 0, token = first; k < IN_FLIGHT; k++, token += PARTS) {
                const float weight = token < count ? scores[token] : 0;
                for (unsigned i = 0; i < RUN; i++) sums[i] += weight * float(values[k].items[i]);
            }
        }
        for (unsigned i = 0; i < RUN; i++) parts[part][run * RUN + i] = sums[i];
    }
    __syncthreads();
    for (unsigned i = threadIdx.x; i < HEAD; i += THREADS) {
        float sum = 0;
        for (unsigned part = 0; part < PARTS; part++) sum += parts[part][i];
        out[row * size_t(WIDTH) + head + i] = sum / total;
    }
}

// Moves `*position` past `rows` tokens, and puts the next token there, unless that is in the prompt.
// It has one block.
//
// The greatest logit wins. Adding Gumbel noise to the logits first makes that a draw from their
// softmax. The result is NO_TOKEN if a logit is not finite, or if all are zero, as they are for a file
// that was only partly written.
KERNEL choose(const float *logits, const float *uniform, float temperature, unsigned rows, unsigned prompt_len,
              unsigned *position, unsigned *tokens) {
    await_inputs();
    float best = -INFINITY, magnitude = 0;
    unsigned token = NO_TOKEN;
#pragma unroll 16
    for (unsigned i = threadIdx.x; i < VOCABULARY; i += THREADS) {
        float score = logits[i];
        magnitude += fabsf(score);
        if (temperature > 0) score -= temperature * logf(-logf(uniform[i]));
        if (score > best) best = score, token = i;
    }
    token = block_reduce(best == block_max(best) ? token : NO_TOKEN, [](unsigned a, unsigned b) { return min(a, b); });
    magnitude = block_sum(magnitude);
    if (threadIdx.x == 0 && (*position += rows) >= prompt_len) tokens[*position] = isfinite(magnitude) && magnitude > 0 ? token : NO_TOKEN;
}
