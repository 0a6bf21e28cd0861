// Buffers, and the memory behind them. They are made and freed with the GIL held, which guards
// the device's counts and lists.

#pragma once

#include "device.h"

// One allocation, cut into equal slots.
struct Slab : std::enable_shared_from_this<Slab> {
    std::shared_ptr<Device> device;
    uint64_t bytes;
    vk::UniqueDeviceMemory memory;
    void* mapped = nullptr;
    std::vector<uint64_t> free_offsets;

    Slab(std::shared_ptr<Device> device, int type, uint64_t slot, uint64_t slots, bool is_mapped)
        : device(device), bytes(slot * slots) {
        if (bytes > device->free_bytes || !device->free_allocations) throw std::bad_alloc();
        memory = device->handle->allocateMemoryUnique({bytes, uint32_t(type)});
        // Mesa 26's lavapipe reports success, and then gives mmap's failure as the address.
        const auto flags = device->gpu->getMemoryProperties().memoryTypes[type].propertyFlags;
        const bool is_software =
            device->gpu->getProperties().deviceType == vk::PhysicalDeviceType::eCpu;
        if (is_mapped || (is_software && flags & vk::MemoryPropertyFlagBits::eHostVisible)) {
            mapped = device->handle->mapMemory(*memory, 0, bytes);
            if (mapped == reinterpret_cast<void*>(-1)) throw std::bad_alloc();
        }
        while (slots--) free_offsets.push_back(slots * slot);
        device->free_bytes -= bytes, device->free_allocations--;
    }
    ~Slab() {
        for (auto& [_, slabs] : device->slabs_with_room) slabs.erase(this);
        device->free_bytes += bytes, device->free_allocations++;
    }
};

// A driver may allow only 4,096 allocations, so a buffer shares one with up to `slots` of its size.
// With `is_staging`, it is in memory that the host reads quickly, and has that to itself.
struct Buffer {
    std::shared_ptr<Slab> slab;
    vk::UniqueBuffer handle;
    uint64_t bytes, slot, offset;

    Buffer(std::shared_ptr<Device> device, uint64_t bytes, uint64_t slots, bool is_staging)
        : bytes(bytes) {
        using Usage = vk::BufferUsageFlagBits;
        using Memory = vk::MemoryPropertyFlagBits;
        const auto usage = Usage::eStorageBuffer | Usage::eTransferSrc | Usage::eTransferDst;
        handle = device->handle->createBufferUnique({{}, bytes, usage});
        const auto needs = device->handle->getBufferMemoryRequirements(*handle);
        slot = (needs.size + needs.alignment - 1) / needs.alignment * needs.alignment;
        auto type = [&](auto flags) {
            return memory_type(*device->gpu, flags, needs.memoryTypeBits);
        };

        auto known = device->slabs_with_room.find(slot);
        if (is_staging) {
            const auto visible = Memory::eHostVisible | Memory::eHostCoherent;
            const int cached = type(visible | Memory::eHostCached);
            const int chosen = cached < 0 ? type(visible) : cached;
            slab = std::make_shared<Slab>(device, chosen, slot, 1, true);
        } else if (known != device->slabs_with_room.end() && !known->second.empty()) {
            slab = (*known->second.begin())->shared_from_this();
        } else {
            slab = std::make_shared<Slab>(device, type(Memory::eDeviceLocal), slot, slots, false);
        }
        offset = slab->free_offsets.back();
        device->handle->bindBufferMemory(*handle, *slab->memory, offset);
        slab->free_offsets.pop_back();
        if (slab->bytes > slot) note_room();
    }
    ~Buffer() {
        slab->free_offsets.push_back(offset);
        if (slab->bytes > slot) note_room();
    }

  private:
    void note_room() {
        auto& slabs = slab->device->slabs_with_room[slot];
        if (slab->free_offsets.empty()) slabs.erase(slab.get());
        else slabs.insert(slab.get());
    }
};
