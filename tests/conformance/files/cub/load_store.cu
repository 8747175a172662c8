// CUB's loads, stores and exchanges, with every algorithm.
// launch: 1 64 0
// right: 0
#include <cub/block/block_exchange.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_exchange.cuh>
#include <cub/warp/warp_load.cuh>
#include <cub/warp/warp_store.cuh>
#include "../check.cuh"

constexpr int THREADS = 64, N = 8, TILE = THREADS * N;
__device__ __align__(16) int source[TILE], target[TILE];
#define EACH for (int i = 0; i < N; i++)

// Each group of SIZE threads copies its own part of the tile: all of it, then all but 11 items.
template <class Load, class Store, int SIZE> __device__ void copy(int *out, int t, bool is_striped) {
    __shared__ union { typename Load::TempStorage load; typename Store::TempStorage store; } rooms[THREADS / SIZE];
    auto &room = rooms[t / SIZE];
    const int rank = t % SIZE, first = (t - rank) * N;
    for (int missing = 0; missing <= 11; missing += 11) {
        const int valid = SIZE * N - missing;
        int items[N];
        EACH target[t * N + i] = -2;
        if (missing) Load(room.load).Load(source + first, items, valid, -1);
        else Load(room.load).Load((const int *)source + first, items);
        EACH {
            const int place = is_striped ? i * SIZE + rank : rank * N + i;
            CHECK(items[i] == (place < valid ? first + place : -1));
        }
        __syncthreads();
        if (missing) Store(room.store).Store(target + first, items, valid);
        else Store(room.store).Store(target + first, items);
        __syncthreads();
        EACH CHECK(target[t * N + i] == (rank * N + i < valid ? t * N + i : -2));
    }
}

template <bool IS_SLICED> __device__ void exchange(int *out, int t) {
    using Exchange = cub::BlockExchange<int, THREADS, N, IS_SLICED>;
    __shared__ typename Exchange::TempStorage room;
    static_assert(sizeof room <= (IS_SLICED ? 32 : THREADS) * N * 4 * 33 / 32, "");
    const auto next = [&] { return __syncthreads(), Exchange(room); };
    int items[N], ranks[N];
    long long wide[N];
    EACH items[i] = t * N + i, ranks[i] = TILE - 1 - items[i];
    next().BlockedToStriped(items);
    EACH CHECK(items[i] == i * THREADS + t);
    next().StripedToBlocked(items, items);
    next().BlockedToWarpStriped(items, wide);
    EACH CHECK(wide[i] == t / 32 * 32 * N + i * 32 + t % 32);
    EACH items[i] = int(wide[i]);
    next().WarpStripedToBlocked(items);
    next().ScatterToStriped(items, wide, ranks);
    EACH CHECK(wide[i] == TILE - 1 - (i * THREADS + t));
    next().ScatterToBlocked(items, ranks);
    EACH CHECK(items[i] == ranks[i]);
    if constexpr (!IS_SLICED) {
        bool is_even[N];
        EACH items[i] = t * N + i, is_even[i] = i % 2 == 0, ranks[i] = items[i] / 2;
        next().ScatterToStripedFlagged(items, wide, ranks, is_even);
        EACH ranks[i] = is_even[i] ? -1 : ranks[i];
        next().ScatterToStripedGuarded(items, ranks);
        EACH CHECK(i >= N / 2 || (wide[i] == 2 * (i * THREADS + t) && items[i] == wide[i] + 1));
    }
}

template <cub::WarpExchangeAlgorithm ALGORITHM> __device__ void warp_exchange(int *out, int t) {
    using Exchange = cub::WarpExchange<int, N, 8, ALGORITHM>;
    __shared__ typename Exchange::TempStorage rooms[THREADS / 8];
    int items[N];
    EACH items[i] = t * N + i;
    Exchange(rooms[t / 8]).BlockedToStriped(items, items);
    EACH CHECK(items[i] == t / 8 * 8 * N + i * 8 + t % 8);
    __syncwarp();
    Exchange(rooms[t / 8]).StripedToBlocked(items, items);
    EACH CHECK(items[i] == t * N + i);
}

#define BLOCK(how) copy<cub::BlockLoad<int, THREADS, N, cub::BLOCK_LOAD_##how>, cub::BlockStore<int, THREADS, N, cub::BLOCK_STORE_##how>, THREADS>
#define WARP(how) copy<cub::WarpLoad<int, N, cub::WARP_LOAD_##how, 16>, cub::WarpStore<int, N, cub::WARP_STORE_##how, 16>, 16>

__global__ void k(int *out) {
    const int t = threadIdx.x;
    int items[N];
    EACH items[i] = i * THREADS + t;
    cub::StoreDirectStriped<THREADS>(t, source, items);
    __syncthreads();
    cub::LoadDirectWarpStriped(t, source, items, TILE - 3, -1);
    EACH CHECK(items[i] == (t >= 61 && i == N - 1 ? -1 : t / 32 * 32 * N + i * 32 + t % 32));
    cub::LoadDirectBlockedVectorized(t, source, items);
    EACH CHECK(items[i] == t * N + i);
    cub::BlockLoad<int, THREADS, N, cub::BLOCK_LOAD_TRANSPOSE>().Load(source, items, 100);
    EACH CHECK(t * N + i >= 100 || items[i] == t * N + i);

    BLOCK(DIRECT)(out, t, false), BLOCK(STRIPED)(out, t, true), BLOCK(VECTORIZE)(out, t, false), BLOCK(TRANSPOSE)(out, t, false);
    BLOCK(WARP_TRANSPOSE)(out, t, false), BLOCK(WARP_TRANSPOSE_TIMESLICED)(out, t, false);
    WARP(DIRECT)(out, t, false), WARP(STRIPED)(out, t, true), WARP(VECTORIZE)(out, t, false), WARP(TRANSPOSE)(out, t, false);
    exchange<false>(out, t), exchange<true>(out, t);
    warp_exchange<cub::WARP_EXCHANGE_SMEM>(out, t), warp_exchange<cub::WARP_EXCHANGE_SHUFFLE>(out, t);
}
