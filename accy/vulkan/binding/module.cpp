// The Python module through which accy reaches Kompute and glslang.

#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <mutex>
#include <thread>

#ifndef _WIN32
#include <pthread.h>
#endif

#include "failures.h"

// These are Kompute's own files, as its source package has them.
#include "Algorithm.cpp"
#include "Sequence.cpp"
#include "Tensor.cpp"

#include "full_subgroups.h"
#include "recording.h"
#include "shader.h"

namespace py = pybind11;

// A daemon thread may still be in the driver or in glslang when Python ends, and their exit would
// crash it.
static std::atomic<int> busy_threads;

// A fork waits for this, or its child could inherit glslang's own lock while it is held.
static std::mutex compiling;

// Python ends a daemon thread where it takes the GIL back, so that must not be in a destructor.
template <class Work>
void without_gil(Work work) {
    std::exception_ptr error;
    busy_threads++;
    PyThreadState* state = PyEval_SaveThread();
    try {
        checked(work);
    } catch (...) {
        error = std::current_exception();
    }
    busy_threads--;
    PyEval_RestoreThread(state);
    if (error) std::rethrow_exception(error);
}

template <class Class, class... Arguments>
std::shared_ptr<Class> make(Arguments... arguments) {
    std::shared_ptr<Class> made;
    checked([&] { made = std::make_shared<Class>(arguments...); });
    return made;
}

template <auto method, class... Arguments>
void record(Recording& recording, Arguments... arguments) {
    checked([&] { (recording.*method)(arguments...); });
}

static py::dict describe(vk::PhysicalDevice gpu) {
    const auto properties = gpu.getProperties();
    const auto memory = gpu.getMemoryProperties();
    const int local = memory_type(gpu, vk::MemoryPropertyFlagBits::eDeviceLocal, ~0u);
    const auto& limits = properties.limits;
    const auto& grid = limits.maxComputeWorkGroupCount;
    const Features features(gpu);
    py::dict facts;
    facts["name"] = properties.deviceName.data();
    facts["type"] = int(properties.deviceType);
    facts["vendor_id"] = properties.vendorID;
    facts["device_id"] = properties.deviceID;
    facts["driver"] = properties.driverVersion;
    facts["is_moltenvk"] = features.is_moltenvk;
    facts["threads"] =
        std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]);
    facts["shared_bytes"] = limits.maxComputeSharedMemorySize;
    facts["grid"] = py::make_tuple(grid[0], grid[1], grid[2]);
    facts["buffers"] =
        std::min({limits.maxPerStageDescriptorStorageBuffers, limits.maxDescriptorSetStorageBuffers,
                  limits.maxPerStageResources});
    facts["buffer_bytes"] = features.buffer_bytes;
    facts["memory_bytes"] = memory.memoryHeaps[memory.memoryTypes[local].heapIndex].size;
    facts["allocations"] = limits.maxMemoryAllocationCount;
    facts["tick_nanoseconds"] = limits.timestampPeriod;
    facts["tick_bits"] = gpu.getQueueFamilyProperties()[compute_family(gpu)].timestampValidBits;
    facts["features"] = features.names;
    facts["fewest_lanes"] = features.fewest_lanes;
    return facts;
}

// By index, those that can run accy. It stops the driver again, so the process may still fork.
static py::dict devices() {
    py::dict found;
    checked([&] {
        const auto instance = create_instance();
        const auto gpus = instance->enumeratePhysicalDevices();
        for (size_t index = 0; index < gpus.size(); index++) {
            if (compute_family(gpus[index]) >= 0) found[py::int_(index)] = describe(gpus[index]);
        }
    });
    return found;
}

static std::shared_ptr<Pipeline> build(std::shared_ptr<Device> device, const std::string& spirv,
                                       uint32_t buffers, uint32_t scalars, bool has_subgroups) {
    Words words(spirv.size() / 4);
    memcpy(words.data(), spirv.data(), 4 * words.size());
    std::shared_ptr<Pipeline> made;
    next_subgroups = has_subgroups ? std::optional(device->required_lanes) : std::nullopt;
    without_gil([&] { made = std::make_shared<Pipeline>(device, words, buffers, scalars); });
    return made;
}

static py::bytes compile(const std::string& glsl) {
    Words words;
    without_gil([&] {
        const std::lock_guard lock(compiling);
        words = spirv_of(glsl);
    });
    return {reinterpret_cast<const char*>(words.data()), 4 * words.size()};
}

template <class Class>
using Shared = py::class_<Class, std::shared_ptr<Class>>;

PYBIND11_MODULE(_binding, module) {
    using DevicePointer = std::shared_ptr<Device>;
    using BufferPointer = std::shared_ptr<Buffer>;
#ifndef _WIN32
    pthread_atfork([] { compiling.lock(); }, [] { compiling.unlock(); },
                   [] { compiling.unlock(), busy_threads = 0; });
#endif
    Py_AtExit([] {
        while (busy_threads) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    });

    module.attr("GLSLANG_VERSION") =
        py::make_tuple(GLSLANG_VERSION_MAJOR, GLSLANG_VERSION_MINOR, GLSLANG_VERSION_PATCH);
    module.def("compile", &compile);
    module.def("use_loader", [](const AddressOf& address_of) {
        VULKAN_HPP_DEFAULT_DISPATCHER = guarded(with_subgroup_requests(functions_from(address_of)));
    });
    module.def("devices", &devices);
    Shared<Device>(module, "Device", py::module_local())
        .def(py::init(&make<Device, uint32_t, uint64_t, uint64_t>))
        .def("describe", [](Device& device) { return describe(*device.gpu); });
    Shared<Buffer>(module, "Buffer", py::module_local(), py::buffer_protocol())
        .def(py::init(&make<Buffer, DevicePointer, uint64_t, uint64_t, bool>))
        .def_buffer([](Buffer& staging) {
            auto* bytes = static_cast<uint8_t*>(staging.slab->mapped);
            return py::buffer_info(bytes + staging.offset, bytes ? staging.bytes : 0);
        });
    Shared<Pipeline>(module, "Pipeline", py::module_local()).def(py::init(&build));
    Shared<Recording>(module, "Recording", py::module_local())
        .def(py::init(&make<Recording, DevicePointer, uint32_t, uint32_t, uint64_t>))
        .def("dispatch", &record<&Recording::dispatch, std::shared_ptr<Pipeline>, Buffers,
                                 kp::Workgroup, Words>)
        .def("clear", &record<&Recording::clear, BufferPointer, uint64_t>)
        .def("copy",
             &record<&Recording::copy, BufferPointer, uint64_t, BufferPointer, uint64_t, uint64_t>)
        .def("barrier", &record<&Recording::barrier, bool>)
        .def("timestamp", &record<&Recording::timestamp>)
        .def("ticks", &Recording::ticks)
        .def("run", [](Recording& recording) { without_gil([&] { recording.run(); }); });
}
