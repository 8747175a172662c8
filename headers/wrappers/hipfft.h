#include "hip_types.h"

#include <hipfft/hipfft.h>

/* These are pragmas. */
#undef DISABLE_WARNING_DEPRECATED_DECLARATIONS
#undef DISABLE_WARNING_IGNORED_ATTRIBUTES
#undef DISABLE_WARNING_POP
#undef DISABLE_WARNING_PUSH
#undef DISABLE_WARNING_RETURN_TYPE
