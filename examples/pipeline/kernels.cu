// The Base64 encoder of the `pipeline` example.

__constant__ char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

// Each thread encodes three bytes as four letters. The last group may have fewer bytes, and is
// padded with '='.
extern "C" __global__ void encode(const unsigned char *bytes, size_t len, uchar4 *letters) {
    const size_t group = blockIdx.x * (size_t)blockDim.x + threadIdx.x, first = 3 * group;
    if (first >= len) return;
    const bool has_second = first + 1 < len, has_third = first + 2 < len;
    const unsigned bits = bytes[first] << 16 | (has_second ? bytes[first + 1] << 8 : 0) | (has_third ? bytes[first + 2] : 0);
    letters[group] = make_uchar4(alphabet[bits >> 18], alphabet[bits >> 12 & 63],
                                 has_second ? alphabet[bits >> 6 & 63] : '=', has_third ? alphabet[bits & 63] : '=');
}
