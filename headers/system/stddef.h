/* This folder stands in for the system's headers, so that nothing depends on the host's.
 * bindgen maps these typedefs by name: size_t to usize, uint32_t to u32, and so on. */
#pragma once
typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
#define NULL ((void *)0)
