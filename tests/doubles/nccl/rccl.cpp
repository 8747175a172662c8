// A mock librccl.so.1, which defines only RCCL's initialisers. It links to the mock HIP (../hip)
// and to the real NCCL, so a lookup of an NCCL function in it finds the real one. That works
// because the mock HIP's streams are CUDA streams.
#include "../../../headers/wrappers/rccl.h"

extern "C" {
ncclConfig_t rcclDoubleConfig = NCCL_CONFIG_INITIALIZER;
ncclSimInfo_t rcclDoubleSimInfo = NCCL_SIM_INFO_INITIALIZER;
}
