#include <cudla.h>
