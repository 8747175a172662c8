// This file is compiled but not run. AMD's MI300 has no textures.
#if !__HIP_NO_IMAGE_SUPPORT
extern "C" __global__ void vectors(cudaTextureObject_t texture, cudaSurfaceObject_t surface, float4 *out) {
    const char2 pair = tex1Dfetch<char2>(texture, 0);
    tex2DLod(out + 1, texture, 0.5f, 0.5f, 1.0f);
    *out = tex2D<float4>(texture, pair.x, tex3D<float>(texture, 0.0f, 1.0f, 2.0f));
    uchar4 texel = surf2Dread<uchar4>(surface, 0, 0);
    surf1Dread(&texel, surface, surf1Dread<int>(surface, 0));
    surf2Dwrite(texel, surface, 4, 1);
}
#endif
