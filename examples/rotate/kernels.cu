// Rotates a picture. Each thread finds where its pixel was before the rotation and samples the
// texture there, which blends the four nearest pixels. `pitch` is in pixels.
extern "C" __global__ void rotate(cudaTextureObject_t picture, float centre_x, float centre_y, float cosine, float sine,
                                  uchar4 *result, size_t pitch, int width, int height) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    const float u = x + 0.5f - 0.5f * width, v = y + 0.5f - 0.5f * height;
    const float4 c = tex2D<float4>(picture, centre_x + u * cosine + v * sine, centre_y - u * sine + v * cosine);
    result[y * pitch + x] = make_uchar4(c.x * 255 + 0.5f, c.y * 255 + 0.5f, c.z * 255 + 0.5f, c.w * 255 + 0.5f);
}
