#include <GL/gl.h>

#include <cuda_runtime_api.h>

#include <cuda_gl_interop.h>
#include <cuda_profiler_api.h>
#include <library_types.h>
