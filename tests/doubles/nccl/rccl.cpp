// A mock librccl.so.1, which defines only RCCL's initialisers. It is linked to the HIP double,
// whose streams are CUDA's, and to the real NCCL, whose functions it exposes as its own.
#include "../../../headers/wrappers/rccl.h"

extern "C" {
ncclConfig_t rcclDoubleConfig = NCCL_CONFIG_INITIALIZER;
ncclSimInfo_t rcclDoubleSimInfo = NCCL_SIM_INFO_INITIALIZER;
}
