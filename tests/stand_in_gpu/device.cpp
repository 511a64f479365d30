// Gives a CPU-only build of torch two devices of type `cuda`. Their memory is the host's and their
// arithmetic the CPU's, but the dispatcher, the tracer and the serialiser see true other devices.

#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/core/impl/alloc_cpu.h>
#include <torch/library.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <set>

using namespace c10;
using at::Tensor;
using torch::jit::Stack;

// Shared with cuda_runtime.py, whose `Driver` has the same fields.
struct Driver {
  int devices = 2;
  int current = 0;
  int asked_by = 0;  // The process that first asked for a GPU. Its forks cannot have one.
  int started = 0;
  int dead = 0;
  int refused = 0;  // Allocations.
};
extern "C" {
Driver driver;
}

namespace {

const size_t MEMORY = size_t{1} << 36;
const char* const DEAD = "CUDA error: device-side assert triggered";

// These read their indices on the device, where one out of range ends CUDA for the process.
const std::set<std::string> INDEXING = {
    "aten::index",     "aten::_index_put_impl_", "aten::index_select", "aten::index_add",
    "aten::gather",    "aten::scatter",          "aten::scatter_add",  "aten::take",
    "aten::nll_loss_forward"};

void require_working() {
  TORCH_CHECK(!driver.asked_by || driver.asked_by == getpid(),
              "Cannot re-initialize CUDA in forked subprocess");
  TORCH_CHECK(!driver.dead, DEAD);
}

[[noreturn]] void die() {
  if (const char* log = std::getenv("STAND_IN_GPU_LOG")) {
    std::ofstream(log, std::ios::app) << "dead\n";
  }
  driver.dead = 1;
  TORCH_CHECK(false, DEAD);
}

[[noreturn]] void refuse_allocation() {
  driver.refused++;
  TORCH_CHECK_WITH(OutOfMemoryError, false, "CUDA out of memory. Tried to allocate 2.00 GiB");
}

void require_room_for(const Tensor& result) {
  const char* limit = std::getenv("STAND_IN_GPU_ELEMENTS");
  if (limit && result.numel() > std::atoll(limit)) refuse_allocation();
}

Device current_gpu() { return Device(kCUDA, driver.current); }

struct GpuAllocator final : Allocator {
  DataPtr allocate(size_t bytes) override {
    require_working();
    if (bytes > MEMORY) refuse_allocation();
    void* data = bytes ? alloc_cpu(bytes) : nullptr;
    return {data, data, &free_cpu, current_gpu()};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    std::memcpy(to, from, bytes);
  }
} gpu_allocator;

struct GpuGuard final : impl::DeviceGuardImplInterface {
  DeviceType type() const override { return kCUDA; }
  Device getDevice() const override { return current_gpu(); }
  Device exchangeDevice(Device device) const override {
    Device before = current_gpu();
    setDevice(device);
    return before;
  }
  void setDevice(Device device) const override {
    TORCH_CHECK(device.index() < driver.devices, "CUDA error: invalid device ordinal");
    uncheckedSetDevice(device);
  }
  void uncheckedSetDevice(Device device) const noexcept override {
    if (device.has_index()) driver.current = device.index();
  }
  Stream getStream(Device device) const override { return Stream(Stream::DEFAULT, device); }
  Stream exchangeStream(Stream stream) const override { return getStream(stream.device()); }
  DeviceIndex deviceCount() const noexcept override { return driver.devices; }
} gpu_guard;

// The same bytes, said to be on another device. They live as long as either storage does.
Storage relabelled(const Storage& storage, Device device, Allocator* allocator) {
  auto release = [](void* owner) { delete static_cast<Storage*>(owner); };
  DataPtr data(const_cast<void*>(storage.data()), new Storage(storage), release, device);
  return Storage(Storage::use_byte_size_t(), storage.nbytes(), std::move(data), allocator, true);
}

void copy_layout(const Tensor& from, const Tensor& to) {
  to.unsafeGetTensorImpl()->set_sizes_and_strides(from.sizes(), from.strides(),
                                                  from.storage_offset());
}

Tensor laid_out_like(const Tensor& like, Storage storage) {
  DispatchKeySet keys(storage.device().is_cuda() ? DispatchKey::CUDA : DispatchKey::CPU);
  Tensor tensor = at::detail::make_tensor<TensorImpl>(std::move(storage), keys, like.dtype());
  copy_layout(like, tensor);
  tensor._set_conj(like.is_conj());
  tensor._set_neg(like.is_neg());
  return tensor;
}

template <class Change>
IValue map_tensors(const IValue& value, Change change) {
  if (value.isTensor() && value.toTensor().defined()) return change(value.toTensor());
  if (!value.isList()) return value;
  impl::GenericList changed(value.toList().elementType());
  for (const IValue& item : value.toListRef()) changed.push_back(map_tensors(item, change));
  return changed;
}

// For one call, a CPU tensor over the bytes of each GPU operand. Aliases stay aliases.
class Twins {
  std::vector<std::pair<Tensor, Tensor>> pairs;

 public:
  Tensor on_host(const Tensor& operand) {
    Storage storage;
    for (auto& [gpu, host] : pairs) {
      if (gpu.is_same(operand)) return host;
      if (gpu.storage().is_alias_of(operand.storage())) storage = host.storage();
    }
    if (!storage) storage = relabelled(operand.storage(), kCPU, GetCPUAllocator());
    return pairs.emplace_back(operand, laid_out_like(operand, storage)).second;
  }

  Tensor on_gpu(const Tensor& result) const {
    for (auto& [gpu, host] : pairs) {
      if (host.is_same(result)) return gpu;
    }
    for (auto& [gpu, host] : pairs) {
      if (host.storage().is_alias_of(result.storage())) return laid_out_like(result, gpu.storage());
    }
    return laid_out_like(result, relabelled(result.storage(), current_gpu(), &gpu_allocator));
  }

  // A kernel may resize an `out=` operand, which gives its twin new memory.
  void follow_resizes() const {
    for (auto& [gpu, host] : pairs) {
      if (gpu.storage().data() != host.storage().data()) {
        size_t bytes = host.storage().nbytes();
        DataPtr data = gpu_allocator.allocate(bytes);
        std::memcpy(data.get(), host.storage().data(), bytes);
        gpu.storage().unsafeGetStorageImpl()->set_data_ptr_noswap(std::move(data));
        gpu.storage().unsafeGetStorageImpl()->set_nbytes(bytes);
      }
      if (gpu.sizes() != host.sizes() || gpu.strides() != host.strides()) copy_layout(host, gpu);
    }
  }
};

// The GPU that a call names, or else that of its first operand on one.
Device gpu_of(ArrayRef<IValue> arguments) {
  std::optional<Device> found;
  for (const IValue& argument : arguments) {
    if (argument.isDevice() && argument.toDevice().is_cuda()) return argument.toDevice();
    map_tensors(argument, [&](const Tensor& operand) {
      if (!found && operand.is_cuda()) found = operand.device();
      return operand;
    });
  }
  return found.value_or(current_gpu());
}

// CUDA lets a scalar, or the indices of `x[...]`, stay on the host.
void require_on_gpu(const Tensor& operand, const std::string& name, size_t position) {
  bool is_index = position == 1 && (name == "aten::index" || name == "aten::_index_put_impl_");
  bool may_stay = operand.is_cpu() && (operand.dim() == 0 || is_index);
  TORCH_CHECK(operand.device() == current_gpu() || may_stay,
              "Expected all tensors to be on the same device, but found at least two devices, ",
              current_gpu(), " and ", operand.device(), "! (", name, ")");
}

void run_cpu_kernel(const OperatorHandle& op, Stack* stack) {
  try {
    op.redispatchBoxed(DispatchKeySet(DispatchKey::CPU), stack);
  } catch (const Error& error) {
    const std::string& said = error.msg();
    bool is_bad_index = said.find("out of") != said.npos && said.find("Dimension") == said.npos;
    if (is_bad_index && INDEXING.count(op.schema().name())) die();
    throw;
  }
}

// The kernel of every operator that has no other.
void compute_on_host(const OperatorHandle& op, Stack* stack) {
  require_working();
  const FunctionSchema& schema = op.schema();
  const size_t count = schema.arguments().size(), first = stack->size() - count;
  DeviceGuard selected(gpu_of(torch::jit::last(*stack, count)));
  Twins twins;
  for (size_t position = 0; position < count; position++) {
    IValue& argument = (*stack)[first + position];
    if (argument.isDevice()) argument = Device(kCPU);
    argument = map_tensors(argument, [&](const Tensor& operand) {
      require_on_gpu(operand, schema.name(), position);
      return operand.is_cuda() ? twins.on_host(operand) : operand;
    });
  }
  run_cpu_kernel(op, stack);
  twins.follow_resizes();
  for (size_t position = first; position < stack->size(); position++) {
    (*stack)[position] = map_tensors((*stack)[position], [&](const Tensor& result) {
      require_room_for(result);
      return twins.on_gpu(result);
    });
  }
}

void copy_on_host(const OperatorHandle& op, Stack* stack) {
  require_working();
  Twins twins;
  const size_t first = stack->size() - op.schema().arguments().size();
  IValue destination = (*stack)[first];
  for (size_t position : {first, first + 1}) {
    Tensor operand = (*stack)[position].toTensor();
    if (operand.is_cuda()) (*stack)[position] = twins.on_host(operand);
  }
  run_cpu_kernel(op, stack);
  stack->back() = destination;
}

// The CPU's kernel serves as it is, where it reads no element.
void change_layout(const OperatorHandle& op, Stack* stack) {
  DeviceGuard selected(gpu_of(torch::jit::last(*stack, op.schema().arguments().size())));
  run_cpu_kernel(op, stack);
}

Tensor empty(IntArrayRef size, std::optional<ScalarType> dtype, std::optional<Layout>,
             std::optional<Device> device, std::optional<bool>, std::optional<MemoryFormat> format) {
  DeviceGuard selected(device.value_or(current_gpu()));
  return at::detail::empty_generic(size, &gpu_allocator, DispatchKeySet(DispatchKey::CUDA),
                                   dtype_or_default(dtype), format);
}

Tensor empty_strided(IntArrayRef size, IntArrayRef stride, std::optional<ScalarType> dtype,
                     std::optional<Layout>, std::optional<Device> device, std::optional<bool>) {
  DeviceGuard selected(device.value_or(current_gpu()));
  return at::detail::empty_strided_generic(
      size, stride, &gpu_allocator, DispatchKeySet(DispatchKey::CUDA), dtype_or_default(dtype));
}

}  // namespace

TORCH_LIBRARY_IMPL(_, CUDA, library) {
  SetAllocator(kCUDA, &gpu_allocator);
  impl::device_guard_impl_registry[static_cast<size_t>(kCUDA)].store(&gpu_guard);
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&compute_on_host>());
}

TORCH_LIBRARY_IMPL(aten, CUDA, library) {
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("copy_", torch::CppFunction::makeFromBoxedFunction<&copy_on_host>());
  for (auto name : {"set_.source_Storage", "set_.source_Storage_storage_offset",
                    "set_.source_Tensor", "resize_", "as_strided", "view", "_reshape_alias",
                    "unfold", "is_set_to"}) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<&change_layout>());
  }
}
