// librccl.so.1, which has only RCCL's initialisers. Linked to the double of HIP, whose streams are
// CUDA's, and to the real NCCL, it hands out NCCL's functions as its own.
#include "../../../headers/wrappers/rccl.h"

extern "C" {
ncclConfig_t rcclDoubleConfig = NCCL_CONFIG_INITIALIZER;
ncclSimInfo_t rcclDoubleSimInfo = NCCL_SIM_INFO_INITIALIZER;
}
