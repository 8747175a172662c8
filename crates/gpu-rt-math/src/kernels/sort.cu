// A stable radix sort, which reads and writes the keys once for each byte ("onesweep").
//
// The host defines:
// - Key, an unsigned integer of the keys' size, and INFINITY_BITS, which is 0 unless they are floats;
// - Word and WORDS, which make up the value of a key. WORDS is 0 if there are none;
// - ITEMS, the number of keys for each thread.
#include "operations.cuh"
#include "tiles.cuh"
#include "warp.cuh"

constexpr unsigned DIGITS = 256, PASSES = sizeof(Key), TILE = THREADS * ITEMS;

// Returns an integer that orders as the key does. The two zeros are equal, and so are all NaNs.
// `flipped` has the bits to invert: the sign of an integer, and all bits for a descending order.
INLINE Key ordered(Key key, Key flipped) {
    if constexpr (INFINITY_BITS != 0) {
        constexpr Key SIGN = Key(1) << (8 * sizeof(Key) - 1);
        const Key magnitude = key & Key(~SIGN);
        key = magnitude > INFINITY_BITS ? Key(~Key(0)) : key & SIGN ? Key(SIGN - magnitude) : Key(SIGN + magnitude);
    }
    return key ^ flipped;
}

// Calls `visit` with each digit and the sum of `count_of` for all lower digits.
template <class Count, class Visit> INLINE void scan_digits(Count count_of, Visit visit) {
    __shared__ unsigned of_chunks[DIGITS / LANES];
    unsigned within_chunk[(DIGITS + THREADS - 1) / THREADS];
    for (unsigned digit = thread_index(), i = 0; digit < DIGITS; digit += THREADS, i++) {
        const unsigned count = count_of(digit), through = warp_scan<Sum<unsigned>>(count);
        within_chunk[THREADS < DIGITS ? i : 0] = through - count;
        if (lane_index() == LANES - 1) of_chunks[digit / LANES] = through;
    }
    sync_block();
    for (unsigned digit = thread_index(), i = 0, chunk = 0, below = 0; digit < DIGITS; digit += THREADS, i++) {
        for (; chunk < digit / LANES; chunk++) below += of_chunks[chunk];
        visit(digit, below + within_chunk[THREADS < DIGITS ? i : 0]);
    }
    sync_block();
}

// Works out where the keys of each digit start, for every pass.
KERNEL sort_count(const Key *keys, u64 length, u64 flipped, u64 *starts) {
    __shared__ unsigned counts[PASSES][DIGITS];
    for (unsigned pass = 0; pass < PASSES; pass++)
        for (unsigned digit = thread_index(); digit < DIGITS; digit += THREADS) counts[pass][digit] = 0;
    sync_block();
    for_each_index<ITEMS>(length, [&](u64 index) {
        const Key key = ordered(keys[index], Key(flipped));
        UNROLL for (unsigned pass = 0; pass < PASSES; pass++) increment(&counts[pass][(key >> 8 * pass) % DIGITS]);
    });
    sync_block();
    for (unsigned pass = 0; pass < PASSES; pass++)
        scan_digits([&](unsigned digit) { return counts[pass][digit]; },
                    [&](unsigned digit, unsigned below) { atomicAdd(&starts[pass * DIGITS + digit], u64(below)); });
}

// Returns the next free place for this lane's digit. Lower lanes get lower places.
//
// The lanes with the same digit find each other in `lanes_of`, which is zero before and after. That
// is quicker than a vote on each bit.
INLINE unsigned take_place(unsigned *next_of, unsigned *lanes_of, unsigned digit) {
    if constexpr (LANES == 1) return next_of[digit]++;
    atomicOr(&lanes_of[digit], 1u << lane_index());
    sync_warp();
    const unsigned same = lanes_of[digit], last = 31 - __clz(same), through = __popc(same << (31 - lane_index()));
    unsigned first = 0;
    if (lane_index() == last) first = atomicAdd(&next_of[digit], through);
    first = from_lane(first, last);
    if (lane_index() == last) lanes_of[digit] = 0;
    sync_warp();
    return first + through - 1;
}

// A tile's word for a digit first holds its own count, and then where its keys end in the output.
// The pass is in the top bits, so one set of zeroed words serves all passes.
struct Progress {
    static constexpr unsigned SHIFT = 58;
    u64 *words;
    u64 has_count, has_end;

    INLINE Progress(u64 *all_words, unsigned tile, unsigned pass)
        : words(all_words + u64(tile) * DIGITS), has_count(u64(2 * pass + 1) << SHIFT), has_end(u64(2 * pass + 2) << SHIFT) {}

    // Returns where the keys of the earlier tiles end. There must be such a tile.
    INLINE u64 look_back(unsigned digit) const {
        u64 end = 0, word = 0;
        for (u64 *earlier = words + digit; word < has_end;) {
            earlier -= DIGITS;
            word = await_word(earlier, has_count);
            end += word % (1ull << SHIFT);
        }
        return end;
    }
};

struct Pass {
    const Key *keys;
    Key *sorted_keys;
    const Word *values;
    Word *sorted_values;
    u64 length;
    Key flipped;
    unsigned number;
    const u64 *starts;
    u64 *words;
};

struct Shared {
    // The tile in sorted order, from which neighbouring threads write neighbouring addresses.
    union {
        Key keys[TILE];
        Word words[TILE];
    };
    // For each warp and digit, a count of keys and then the next free place in the tile.
    unsigned places[WARPS][DIGITS];
    // What to add to a place in the tile to get the place in the output.
    u64 shifts[DIGITS];
    unsigned lanes[WARPS][DIGITS];
};

template <bool IS_FULL> INLINE void sort_tile(const Pass &pass, Shared &shared, unsigned tile) {
    const u64 first = u64(tile) * TILE;
    const unsigned count = items_before(pass.length, first, TILE);
    const auto exists = [&](unsigned index) { return IS_FULL || index < count; };
    const auto index_of = [](unsigned item) { return (warp_index() * ITEMS + item) * LANES + lane_index(); };
    const auto digit_of = [&](Key key) { return unsigned(ordered(key, pass.flipped) >> 8 * pass.number) % DIGITS; };

    Key keys[ITEMS];
    UNROLL for (unsigned item = 0; item < ITEMS; item++) keys[item] = exists(index_of(item)) ? (pass.keys + first)[index_of(item)] : 0;
    // The padding of the last tile sorts to its end.
    const auto own_digit = [&](unsigned item) { return exists(index_of(item)) ? digit_of(keys[item]) : DIGITS - 1; };
    unsigned *own_places = shared.places[warp_index()];
    UNROLL for (unsigned item = 0; item < ITEMS; item++) increment(&own_places[own_digit(item)]);
    sync_block();

    const Progress progress(pass.words, tile, pass.number);
    unsigned counts[(DIGITS + THREADS - 1) / THREADS];
    const auto count_of = [&](unsigned digit) -> unsigned & { return counts[THREADS < DIGITS ? digit / THREADS : 0]; };
    scan_digits(
        [&](unsigned digit) {
            unsigned total = 0;
            UNROLL for (unsigned warp = 0; warp < WARPS; warp++) total += shared.places[warp][digit];
            // A look-back stops at the first tile, which therefore gives only its end.
            if (tile > 0) write_word(progress.words + digit, progress.has_count | total);
            return count_of(digit) = total;
        },
        [&](unsigned digit, unsigned place) {
            shared.shifts[digit] = place;
            UNROLL for (unsigned warp = 0; warp < WARPS; warp++) {
                const unsigned of_warp = shared.places[warp][digit];
                shared.places[warp][digit] = place;
                place += of_warp;
            }
        });

    unsigned places[ITEMS];
    UNROLL for (unsigned item = 0; item < ITEMS; item++) {
        places[item] = take_place(own_places, shared.lanes[warp_index()], own_digit(item));
        shared.keys[places[item]] = keys[item];
    }
    for (unsigned digit = thread_index(); digit < DIGITS; digit += THREADS) {
        const u64 start = tile == 0 ? pass.starts[digit] : progress.look_back(digit);
        write_word(progress.words + digit, progress.has_end | (start + count_of(digit)));
        shared.shifts[digit] = start - shared.shifts[digit];
    }
    sync_block();

    // The target is out of range only if other work has changed the keys since they were counted.
    const auto can_store = [&](unsigned place, u64 target) { return exists(place) && target < pass.length; };
    unsigned char digits[ITEMS];
    UNROLL for (unsigned item = 0; item < ITEMS; item++) {
        const unsigned place = item * THREADS + thread_index();
        const Key key = shared.keys[place];
        digits[item] = digit_of(key);
        const u64 target = shared.shifts[digits[item]] + place;
        if (can_store(place, target)) pass.sorted_keys[target] = key;
    }
    for (int word = 0; word < WORDS; word++) {
        Word words[ITEMS];
        UNROLL for (unsigned item = 0; item < ITEMS; item++)
            words[item] = exists(index_of(item)) ? (pass.values + first * WORDS + word)[u64(index_of(item)) * WORDS] : 0;
        sync_block();
        UNROLL for (unsigned item = 0; item < ITEMS; item++) shared.words[places[item]] = words[item];
        sync_block();
        UNROLL for (unsigned item = 0; item < ITEMS; item++) {
            const unsigned place = item * THREADS + thread_index();
            const u64 target = shared.shifts[digits[item]] + place;
            if (can_store(place, target)) pass.sorted_values[target * WORDS + word] = shared.words[place];
        }
    }
}

// Sorts by one digit. `words` has the starts, a tile counter for each pass, and the tiles' progress.
extern "C" __global__ void __launch_bounds__(THREADS, 3)
sort_pass(const Key *keys, Key *sorted_keys, const Word *values, Word *sorted_values, u64 length, u64 flipped, u64 number, u64 *words) {
    __shared__ Shared shared;
    for (unsigned digit = lane_index(); digit < DIGITS; digit += LANES) shared.places[warp_index()][digit] = shared.lanes[warp_index()][digit] = 0;
    u64 *counters = words + PASSES * DIGITS;
    const unsigned tile = take_tile(counters + number);
    const Pass pass{keys, sorted_keys, values, sorted_values, length, Key(flipped), unsigned(number), words + number * DIGITS, counters + DIGITS};
    if (length - u64(tile) * TILE >= TILE) sort_tile<true>(pass, shared, tile);
    else sort_tile<false>(pass, shared, tile);
}
