// The functions that translated inline PTX calls on HIP and the CPU. inline_ptx/instructions.txt
// says which instruction calls which. A function that serves several instructions takes the
// instruction's name as its template parameter `_M`.
#pragma once

#include <gpu_rt/ptx/registers.h>
#include <gpu_rt/ptx/threads.h>
#include <gpu_rt/ptx/integers.h>
#include <gpu_rt/ptx/floats.h>
#include <gpu_rt/ptx/comparisons.h>
#include <gpu_rt/ptx/memory.h>
