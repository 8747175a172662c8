// thrust/pair.h and thrust/tuple.h.
#pragma once

#include <cuda/std/tuple>
#include <thrust/version.h>

namespace thrust {
using ::cuda::std::pair, ::cuda::std::make_pair, ::cuda::std::tuple, ::cuda::std::make_tuple, ::cuda::std::tie, ::cuda::std::get;
using ::cuda::std::tuple_size, ::cuda::std::tuple_element;
}
