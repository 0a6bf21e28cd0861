"""Runs an exported Vulkan scan as docs/export.md describes it, with no help from accy."""

import json
import operator
import sys
from pathlib import Path

sys.modules["accy"] = None

import numpy as np  # noqa: E402
import vulkan as vk  # noqa: E402

OPERATORS = {
    "add": operator.add,
    "multiply": operator.mul,
    "min": min,
    "max": max,
    "ceil_div": lambda a, b: (a + b - 1) // b,
}
STORAGE, COMPUTE = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, vk.VK_SHADER_STAGE_COMPUTE_BIT

application = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 1, 0))
instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
gpu = vk.vkEnumeratePhysicalDevices(instance)[0]
queues = [vk.VkDeviceQueueCreateInfo(queueFamilyIndex=0, pQueuePriorities=[1.0])]
device = vk.vkCreateDevice(gpu, vk.VkDeviceCreateInfo(pQueueCreateInfos=queues), None)


def make(kind, **fields):
    return getattr(vk, f"vkCreate{kind}")(
        device, getattr(vk, f"Vk{kind}CreateInfo")(**fields), None
    )


def value(derivation, scalars):
    if isinstance(derivation, int):
        return derivation
    ((name, operands),) = derivation.items()
    if name == "scalar":
        return scalars[operands]
    return OPERATORS[name](*(value(operand, scalars) for operand in operands))


def allocate(length, dtype):
    """A buffer that the host can reach, and its elements."""
    nbytes = length * np.dtype(dtype).itemsize
    buffer = make("Buffer", size=nbytes, usage=vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT)
    wanted = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
    properties = vk.vkGetPhysicalDeviceMemoryProperties(gpu)
    flags = [each.propertyFlags & wanted for each in properties.memoryTypes]
    size = vk.vkGetBufferMemoryRequirements(device, buffer).size
    info = vk.VkMemoryAllocateInfo(allocationSize=size, memoryTypeIndex=flags.index(wanted))
    memory = vk.vkAllocateMemory(device, info, None)
    vk.vkBindBufferMemory(device, buffer, memory, 0)
    return buffer, np.frombuffer(vk.vkMapMemory(device, memory, 0, nbytes, 0), dtype)


def dispatch(commands, code, buffers, scalars, grid):
    slots, pushed = range(len(buffers)), np.array(scalars, np.uint32)
    bindings = [vk.VkDescriptorSetLayoutBinding(slot, STORAGE, 1, COMPUTE) for slot in slots]
    layouts = [make("DescriptorSetLayout", pBindings=bindings)]
    ranges = [vk.VkPushConstantRange(COMPUTE, 0, pushed.nbytes)]
    layout = make("PipelineLayout", pSetLayouts=layouts, pPushConstantRanges=ranges)
    module = make("ShaderModule", codeSize=len(code), pCode=code)
    stage = vk.VkPipelineShaderStageCreateInfo(stage=COMPUTE, module=module, pName="main")
    info = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
    pipeline = vk.vkCreateComputePipelines(device, vk.VK_NULL_HANDLE, 1, [info], None)[0]
    room = [vk.VkDescriptorPoolSize(STORAGE, len(buffers))]
    pool = make("DescriptorPool", maxSets=1, pPoolSizes=room)
    info = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=layouts)
    sets = vk.vkAllocateDescriptorSets(device, info)
    for slot, buffer in enumerate(buffers):
        whole = [vk.VkDescriptorBufferInfo(buffer, 0, 2**64 - 1)]
        write = vk.VkWriteDescriptorSet(
            dstSet=sets[0], dstBinding=slot, descriptorCount=1, descriptorType=STORAGE,
            pBufferInfo=whole,
        )  # fmt: skip
        vk.vkUpdateDescriptorSets(device, 1, [write], 0, None)
    point = vk.VK_PIPELINE_BIND_POINT_COMPUTE
    vk.vkCmdBindPipeline(commands, point, pipeline)
    vk.vkCmdBindDescriptorSets(commands, point, layout, 0, 1, sets, 0, None)
    vk.vkCmdPushConstants(commands, layout, COMPUTE, 0, pushed.nbytes, vk.ffi.from_buffer(pushed))
    vk.vkCmdDispatch(commands, *grid)
    accesses = vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT
    barrier = vk.VkMemoryBarrier(srcAccessMask=accesses, dstAccessMask=accesses)
    stages = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | vk.VK_PIPELINE_STAGE_HOST_BIT
    vk.vkCmdPipelineBarrier(commands, stages, stages, 0, 1, [barrier], 0, None, 0, None)


def run(folder, x, **named):
    manifest = json.loads((folder / "manifest.json").read_text())
    pipeline, kernels = manifest["pipeline"], {k["target"]: k for k in manifest["kernels"]}
    scalars = [named[name] for name in pipeline["scalars"]]
    buffers, elements = {}, {}
    for role in ("operand", "result", "intermediate"):
        for index, buffer in enumerate(pipeline[f"{role}s"]):
            padded = -(-value(buffer["extent"], scalars) // 16) * 16
            buffers[role, index], elements[role, index] = allocate(padded, buffer["dtype"])
            elements[role, index][:] = 0 if buffer["zeroed"] else 77
    elements["operand", 0][: x.size] = x
    info = vk.VkCommandBufferAllocateInfo(commandPool=make("CommandPool"), commandBufferCount=1)
    (commands,) = allocated = vk.vkAllocateCommandBuffers(device, info)
    vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
    for stage in pipeline["stages"]:
        kernel = kernels[stage["target"]]
        own = [value(derivation, scalars) for derivation in stage["scalars"]]
        bound = [buffers[buffer["role"], buffer["index"]] for buffer in stage["buffers"]]
        grid = [value(axis, own) for axis in kernel["grid"]]
        dispatch(commands, (folder / kernel["file"]).read_bytes(), bound, own, grid)
    vk.vkEndCommandBuffer(commands)
    queue = vk.vkGetDeviceQueue(device, 0, 0)
    vk.vkQueueSubmit(queue, 1, [vk.VkSubmitInfo(pCommandBuffers=allocated)], None)
    vk.vkQueueWaitIdle(queue)
    return elements["result", 0][: x.size]


for length in (1000, 300_001):
    x = np.random.default_rng(length).integers(-(2**31), 2**31, length, np.int32)
    y = run(Path(sys.argv[1]), x, count=length, exclusive=0)
    np.testing.assert_array_equal(y, np.cumsum(x), strict=True)
    print(length)
