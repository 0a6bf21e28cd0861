// Pipelines, which Kompute's Algorithm builds, and commands, which its Sequence records and
// submits.

#pragma once

#include <functional>

#include "kompute/Sequence.hpp"
#include "memory.h"

using Words = std::vector<uint32_t>;
using Buffers = std::vector<std::shared_ptr<Buffer>>;

// An Algorithm is tied to its buffers only by its descriptor set. A dispatch binds another over
// that, so one pipeline serves any buffers.
struct Pipeline {
    std::shared_ptr<Device> device;
    kp::Algorithm algorithm;
    // Kompute's own layouts are private. These are defined alike, and so are compatible.
    vk::UniqueDescriptorSetLayout set_layout;
    vk::UniquePipelineLayout layout;

    Pipeline(std::shared_ptr<Device> device, const Words& spirv, uint32_t buffers, uint32_t scalars)
        : device(device),
          algorithm(device->handle, std::vector(std::max(buffers, 1u), device->stand_in), spirv,
                    {1, 1, 1}, Words(), Words(scalars)) {
        const auto compute = vk::ShaderStageFlagBits::eCompute;
        std::vector<vk::DescriptorSetLayoutBinding> bindings;
        for (uint32_t k = 0; k < std::max(buffers, 1u); k++) {
            bindings.emplace_back(k, vk::DescriptorType::eStorageBuffer, 1, compute);
        }
        set_layout = device->handle->createDescriptorSetLayoutUnique({{}, bindings});
        const vk::PushConstantRange pushed(compute, 0, 4 * scalars);
        layout =
            device->handle->createPipelineLayoutUnique({{}, 1, &*set_layout, scalars > 0, &pushed});
    }
};

// Commands that are run together, as often as wanted. It holds all that they use.
//
// A system resets a GPU whose submission takes seconds. So the commands are cut into submissions,
// between dispatches, by the bytes that those bind. A barrier also holds across submissions.
class Recording {
    using Stage = vk::PipelineStageFlagBits;
    using Access = vk::AccessFlagBits;

    struct Command : kp::OpBase {
        std::function<void(const vk::CommandBuffer&)> body;
        void record(const vk::CommandBuffer& commands) override { body(commands); }
        void preEval(const vk::CommandBuffer&) override {}
        void postEval(const vk::CommandBuffer&) override {}
    };

    std::shared_ptr<Device> device;
    vk::UniqueDescriptorPool descriptors;
    vk::UniqueQueryPool timestamps;
    std::vector<std::shared_ptr<kp::Sequence>> submissions;
    uint64_t most_bytes, bound_bytes;  // For any submission, and so far for the last.

    void start_submission() {
        submissions.push_back(std::make_shared<kp::Sequence>(device->gpu, device->handle,
                                                             device->queue, device->family));
        bound_bytes = 0;
    }

    void add(decltype(Command::body) body) {
        auto command = std::make_shared<Command>();
        command->body = body;
        submissions.back()->record(command);
    }

  public:
    // It has room for so many dispatches, with so many buffers between them.
    Recording(std::shared_ptr<Device> device, uint32_t dispatches, uint32_t buffers,
              uint64_t most_bytes)
        : device(device), most_bytes(most_bytes) {
        const vk::DescriptorPoolSize room(vk::DescriptorType::eStorageBuffer, buffers + dispatches);
        if (dispatches) {
            descriptors = device->handle->createDescriptorPoolUnique({{}, dispatches, room});
        }
        start_submission();
    }

    void dispatch(std::shared_ptr<Pipeline> pipeline, Buffers buffers, kp::Workgroup grid,
                  Words scalars) {
        uint64_t bytes = 0;
        for (const auto& buffer : buffers) bytes += buffer->bytes;
        if (bound_bytes && bound_bytes + bytes > most_bytes) start_submission();
        bound_bytes += bytes;
        auto set = device->handle->allocateDescriptorSets({*descriptors, *pipeline->set_layout})[0];
        for (uint32_t k = 0; k < buffers.size(); k++) {
            const vk::DescriptorBufferInfo whole(*buffers[k]->handle, 0, buffers[k]->bytes);
            const auto type = vk::DescriptorType::eStorageBuffer;
            device->handle->updateDescriptorSets({{set, k, 0, 1, type, nullptr, &whole}}, {});
        }
        add([pipeline, buffers, grid, scalars, set](const vk::CommandBuffer& commands) mutable {
            kp::Algorithm& algorithm = pipeline->algorithm;
            algorithm.recordBindCore(commands);
            const auto point = vk::PipelineBindPoint::eCompute;
            commands.bindDescriptorSets(point, *pipeline->layout, 0, set, {});
            if (!scalars.empty()) algorithm.setPushConstants(scalars.data(), scalars.size(), 4);
            algorithm.recordBindPush(commands);
            algorithm.setWorkgroup(grid);
            algorithm.recordDispatch(commands);
        });
    }

    void clear(std::shared_ptr<Buffer> buffer, uint64_t bytes) {
        add([=](auto& commands) { commands.fillBuffer(*buffer->handle, 0, (bytes + 3) & -4, 0); });
    }

    void copy(std::shared_ptr<Buffer> source, uint64_t source_offset,
              std::shared_ptr<Buffer> target, uint64_t target_offset, uint64_t bytes) {
        const vk::BufferCopy region(source_offset, target_offset, bytes);
        add([=](auto& commands) { commands.copyBuffer(*source->handle, *target->handle, region); });
    }

    // What comes later, or else the host, sees all that came before.
    void barrier(bool for_host) {
        const auto work = Stage::eComputeShader | Stage::eTransfer;
        const auto writes = Access::eShaderWrite | Access::eTransferWrite;
        const auto accesses = writes | Access::eShaderRead | Access::eTransferRead;
        const vk::MemoryBarrier memory(writes, for_host ? Access::eHostRead : accesses);
        add([=](auto& commands) {
            commands.pipelineBarrier(work, for_host ? Stage::eHost : work, {}, memory, {}, {});
        });
    }

    // It is called twice. Sequence's own timestamps will not do, as it never resets their pool.
    void timestamp() {
        const bool is_first = !timestamps;
        if (is_first) {
            timestamps = device->handle->createQueryPoolUnique({{}, vk::QueryType::eTimestamp, 2});
        }
        add([is_first, pool = *timestamps](const vk::CommandBuffer& commands) {
            if (is_first) commands.resetQueryPool(pool, 0, 2);
            commands.writeTimestamp(Stage::eBottomOfPipe, pool, !is_first);
        });
    }

    // Between the timestamps of the last run. The counter may have wrapped.
    uint64_t ticks() const {
        const auto flags = vk::QueryResultFlagBits::e64 | vk::QueryResultFlagBits::eWait;
        const auto pair =
            device->handle->getQueryPoolResults<uint64_t>(*timestamps, 0, 2, 16, 8, flags).value;
        return pair[1] - pair[0];
    }

    // If the first submission is refused, nothing has changed, and the caller may try again. By a
    // later one, operands may have been overwritten, so the device's arrays are as good as lost.
    void run() {
        submissions.front()->eval();
        if (failure) return;
        for (size_t k = 1; k < submissions.size() && !failure; k++) submissions[k]->eval();
        if (failure) failure = VK_ERROR_DEVICE_LOST;
    }
};
