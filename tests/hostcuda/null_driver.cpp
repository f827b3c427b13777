// The part of libcuda.so.1 that lets the real numba-cuda, cuda.core and CuPy load real cubins and
// launch them. A launch is checked and reported, but the kernel does nothing.
//
// It is compiled after libcuda.cpp, in one unit, and shares its context. Memory, streams and events
// belong to the emulated runtime, so null_driver.py provides the functions for them.
#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace {

constexpr int kNoDevice = 100, kInvalidImage = 200, kNoBinaryForGpu = 209, kNotFound = 500;
constexpr int kNotSupported = 801;
constexpr int kDriverVersion = 13000;

struct Kernel {
  std::string name;
  std::vector<size_t> parameter_sizes;
};

// A loaded cubin. It serves as both a CUmodule and a CUlibrary, and is never unloaded.
struct Module {
  std::map<std::string, Kernel> kernels;
};

// The start of a CUlaunchConfig.
struct LaunchConfig {
  unsigned grid[3], block[3], shared_bytes;
  void* stream;
};

using Observer = void (*)(const char* name, const LaunchConfig* config, size_t n_parameters,
                          const size_t* sizes, void** values);

int device_count, architecture;  // The architecture is 90 for sm_90.
Observer observer;
std::map<std::string, void*>& provided = *new std::map<std::string, void*>;

template <typename Value>
int answer(Value* out, Value value) {
  *out = value;
  return 0;
}

// ---- Reading a cubin ----

template <typename Value>
Value read_at(const char* address) {
  Value value;
  memcpy(&value, address, sizeof value);
  return value;
}

// A kernel's ".nv.info" section is a list of records, one of them for each parameter. The real
// driver learns from these how many bytes of each argument to copy.
std::vector<size_t> parameter_sizes(const char* record, const char* end) {
  struct Header { uint8_t format, attribute; uint16_t payload_size; };
  struct Parameter { uint32_t index; uint16_t ordinal, offset; uint32_t flags_and_size; };
  constexpr int kHasPayload = 4, kParameterAttribute = 0x17, kSizeShift = 18;

  std::vector<size_t> sizes;
  while (record < end) {
    auto header = read_at<Header>(record);
    record += sizeof header;
    if (header.format != kHasPayload) continue;
    if (header.attribute == kParameterAttribute) {
      auto parameter = read_at<Parameter>(record);
      sizes.resize(std::max<size_t>(sizes.size(), parameter.ordinal + 1));
      sizes[parameter.ordinal] = parameter.flags_and_size >> kSizeShift;
    }
    record += header.payload_size;
  }
  return sizes;
}

// Version 8 of the cubin format moved the architecture to the second byte of the flags.
int architecture_of(const Elf64_Ehdr& header) {
  return (header.e_ident[EI_ABIVERSION] >= 8 ? header.e_flags >> 8 : header.e_flags) & 0xff;
}

int load(Module** module, const char* image) {
  if (strncmp(image, ELFMAG, SELFMAG)) return kInvalidImage;  // There is no compiler for PTX here.
  auto header = read_at<Elf64_Ehdr>(image);
  if (header.e_machine != EM_CUDA) return kInvalidImage;
  if (architecture_of(header) != architecture) return kNoBinaryForGpu;

  auto section_at = [&](int index) {
    return read_at<Elf64_Shdr>(image + header.e_shoff + index * header.e_shentsize);
  };
  const char* section_names = image + section_at(header.e_shstrndx).sh_offset;
  const std::string prefix = ".nv.info.";
  *module = new Module;
  for (int index = 0; index < header.e_shnum; index++) {
    Elf64_Shdr section = section_at(index);
    std::string section_name = section_names + section.sh_name;
    if (section_name.compare(0, prefix.size(), prefix)) continue;
    std::string name = section_name.substr(prefix.size());
    const char* records = image + section.sh_offset;
    (*module)->kernels[name] = {name, parameter_sizes(records, records + section.sh_size)};
  }
  return 0;
}

int find_kernel(Kernel** kernel, Module* module, const char* name) {
  auto found = module->kernels.find(name);
  return found == module->kernels.end() ? kNotFound : answer(kernel, &found->second);
}

// ---- Limits, by their numbers in CUdevice_attribute ----

constexpr unsigned kMaxThreadsPerBlock = 1024, kMaxSharedBytes = 48 << 10;
constexpr unsigned kMaxBlock[] = {1024, 1024, 64}, kMaxGrid[] = {2147483647, 65535, 65535};

int device_attribute(int attribute) {
  switch (attribute) {
    case 1: return kMaxThreadsPerBlock;
    case 2: case 3: case 4: return kMaxBlock[attribute - 2];
    case 5: case 6: case 7: return kMaxGrid[attribute - 5];
    case 8: return kMaxSharedBytes;
    case 10: return 32;                 // the size of a warp
    case 16: return 1;                  // multiprocessors
    case 41: return 1;                  // unified addressing
    case 75: return architecture / 10;  // compute capability, major
    case 76: return architecture % 10;  // compute capability, minor
    case 115: return 1;                 // memory pools
    default: return 0;
  }
}

bool is_within_limits(const LaunchConfig& config) {
  for (int axis = 0; axis < 3; axis++) {
    if (!config.grid[axis] || config.grid[axis] > kMaxGrid[axis]) return false;
    if (!config.block[axis] || config.block[axis] > kMaxBlock[axis]) return false;
  }
  unsigned threads = config.block[0] * config.block[1] * config.block[2];
  return threads <= kMaxThreadsPerBlock && config.shared_bytes <= kMaxSharedBytes;
}

const char* error_name(int status) {
  switch (status) {
    case kInvalidValue: return "CUDA_ERROR_INVALID_VALUE";
    case kNoDevice: return "CUDA_ERROR_NO_DEVICE";
    case kInvalidImage: return "CUDA_ERROR_INVALID_IMAGE";
    case kInvalidContext: return "CUDA_ERROR_INVALID_CONTEXT";
    case kNoBinaryForGpu: return "CUDA_ERROR_NO_BINARY_FOR_GPU";
    case kNotFound: return "CUDA_ERROR_NOT_FOUND";
    case kNotSupported: return "CUDA_ERROR_NOT_SUPPORTED";
    default: return "CUDA_ERROR_UNKNOWN";
  }
}

// ---- Functions that are not written ----

// cuda.core refuses a driver that lacks any function, so each needs a stand-in. A stand-in fails,
// and says which function was called. It can only know that by having an address of its own.
using StandIn = int (*)();
constexpr size_t kMaxStandIns = 800;
std::vector<std::string>& unwritten = *new std::vector<std::string>;

__attribute__((noinline)) int refuse(size_t index) {
  fprintf(stderr, "hostcuda's null driver does not have %s\n", unwritten[index].c_str());
  return kNotSupported;
}

template <size_t... Indices>
StandIn numbered_stand_in(size_t index, std::index_sequence<Indices...>) {
  static const StandIn all[] = {[] { return refuse(Indices); }...};
  return index < kMaxStandIns ? all[index] : nullptr;
}

StandIn stand_in_for(const std::string& name) {
  size_t index = std::find(unwritten.begin(), unwritten.end(), name) - unwritten.begin();
  if (index == unwritten.size()) unwritten.push_back(name);
  return numbered_stand_in(index, std::make_index_sequence<kMaxStandIns>());
}

}  // namespace

// Trailing parameters that a function does not read are left out of its declaration.
extern "C" {

// ---- The device and its one context ----

int cuInit() { return device_count ? 0 : kNoDevice; }
int cuDriverGetVersion(int* version) { return answer(version, kDriverVersion); }
int cuGetErrorName(int status, const char** name) { return answer(name, error_name(status)); }
int cuGetErrorString(int status, const char** text) { return answer(text, error_name(status)); }
int cuDeviceGetCount(int* count) { return answer(count, device_count); }
int cuDeviceGetAttribute(int* value, int which) { return answer(value, device_attribute(which)); }
int cuDevicePrimaryCtxRelease() { return 0; }
int cuGetExportTable() { return kNotSupported; }  // NVRTC asks for the driver's private cache.
int cuCtxGetDevice(int* device) { return depth ? answer(device, 0) : kInvalidContext; }
int cuCtxGetCurrent(int** context) { return answer(context, depth ? &the_context : nullptr); }
int cuStreamGetCtx(void*, int** context) { return answer(context, &the_context); }

int cuDeviceGetName(char* name, int size) {
  snprintf(name, size, "hostcuda null driver (not a GPU)");
  return 0;
}

int cuDeviceGetUuid(char* uuid) {
  memset(uuid, 1, 16);
  return 0;
}

// It replaces the top of the thread's stack of contexts.
int cuCtxSetCurrent(void* context) {
  depth = context ? std::max(depth, 1) : std::max(depth - 1, 0);
  return 0;
}

// cuda.core allocates from the device's default pool, after asking for its release threshold.
int cuDeviceGetMemPool(int** pool) { return answer(pool, &the_context); }
int cuMemPoolGetAttribute(void*, int, uint64_t* value) { return answer(value, UINT64_MAX); }

int cuThreadExchangeStreamCaptureMode() { return 0; }
int cuStreamIsCapturing(void*, int* capture_status) { return answer(capture_status, 0); }
int cuStreamGetCaptureInfo(void*, int* capture_status) { return answer(capture_status, 0); }

// cuda.core may call these after Python has ended, so they cannot be passed to the runtime.
int cuStreamDestroy() { return 0; }
int cuEventDestroy() { return 0; }

// ---- Code ----

int cuModuleLoadData(Module** module, const char* image) { return load(module, image); }
int cuLibraryLoadData(Module** library, const char* image) { return load(library, image); }
int cuModuleUnload() { return 0; }
int cuLibraryUnload() { return 0; }
int cuLibraryGetModule(Module** module, Module* library) { return answer(module, library); }
int cuKernelGetFunction(Kernel** function, Kernel* kernel) { return answer(function, kernel); }

int cuModuleGetFunction(Kernel** function, Module* module, const char* name) {
  return find_kernel(function, module, name);
}

int cuLibraryGetKernel(Kernel** kernel, Module* library, const char* name) {
  return find_kernel(kernel, library, name);
}

// Attribute 0 is the largest block. The kernel is said to use no registers or memory.
int cuFuncGetAttribute(unsigned* value, int which) {
  return answer(value, which == 0 ? kMaxThreadsPerBlock : 0);
}

int cuKernelGetAttribute(unsigned* value, int which) { return cuFuncGetAttribute(value, which); }

int cuLaunchKernelEx(const LaunchConfig* config, Kernel* kernel, void** arguments) {
  if (!is_within_limits(*config)) return kInvalidValue;
  const std::vector<size_t>& sizes = kernel->parameter_sizes;
  if (observer) observer(kernel->name.c_str(), config, sizes.size(), sizes.data(), arguments);
  return 0;
}

int cuLaunchKernel(Kernel* kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void* stream, void** arguments) {
  LaunchConfig config{{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream};
  return cuLaunchKernelEx(&config, kernel, arguments);
}

// cuda-bindings finds every function through this one.
int cuGetProcAddress_v2(const char* name, void** function, int, uint64_t, int* lookup_status) {
  static void* const self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  auto found = provided.find(name);
  *function = found != provided.end() ? found->second : dlsym(self, name);
  if (!*function) *function = dlsym(self, (std::string(name) + "_v2").c_str());
  if (!*function) *function = reinterpret_cast<void*>(stand_in_for(name));
  if (lookup_status) *lookup_status = 0;
  return 0;
}

// ---- Called by Python ----

void hc_describe_device(int count, int compute_capability) {
  device_count = count;
  architecture = compute_capability;
}

void hc_provide(const char* name, void* function) { provided[name] = function; }
void hc_observe_launches(Observer function) { observer = function; }

}  // extern "C"
