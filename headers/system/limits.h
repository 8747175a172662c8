#pragma once
#define INT_MAX 0x7fffffff
#define UINT_MAX 0xffffffffU
