// Computes one step of heat flow. The faces of the box are insulated, so no heat is lost. `pitch`
// is the distance between rows, in elements.
extern "C" __global__ void diffuse(const float *from, float *to, size_t pitch, int width, int height, int depth, float rate) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z;
    if (x >= width || y >= height) return;
    const size_t slice = pitch * height, index = z * slice + y * pitch + x;
    const float own = from[index];
    float flow = 0;
    if (x > 0) flow += from[index - 1] - own;
    if (x < width - 1) flow += from[index + 1] - own;
    if (y > 0) flow += from[index - pitch] - own;
    if (y < height - 1) flow += from[index + pitch] - own;
    if (z > 0) flow += from[index - slice] - own;
    if (z < depth - 1) flow += from[index + slice] - own;
    to[index] = own + rate * flow;
}
