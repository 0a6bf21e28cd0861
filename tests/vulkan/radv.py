"""Compiles the default GPU shaders with AMD's compiler, and prints what it makes of them as JSON.

RADV compiles for the chip in RADV_FORCE_FAMILY on a null device, so this needs no GPU. Given one
call's name and `--assembly`, it also prints that.
"""

import json
import re
import sys

import vulkan as vk

import accy
from accy.runtime.devices import find
from accy.vulkan import compiler
from accy.vulkan.float_controls import with_float_controls
from tests.gpus import Described, blank, whole_programs

N = 2**24
EDGES = blank(N // 16, "int32")
CALLS = {
    "scan": Described(accy.cumsum, blank(N)),
    "int64 scan": Described(accy.cumsum, blank(N, "int64")),
    "float64 scan": Described(accy.cumsum, blank(N, "float64")),
    "float16 scan": Described(accy.cumsum, blank(N, "float16")),
    "columns": Described(accy.cumsum, blank((N // 64, 64)), 0),
    "three columns": Described(accy.cumsum, blank((N // 4, 3)), 0),
    "lines": Described(accy.cumsum, blank((4096, 4096)), 1),
    "few rows": Described(accy.cumsum, blank((8, N // 8)), 0),
    "segments": Described(accy.segment_sum, blank(N), EDGES),
    "feature rows": Described(accy.segment_sum, blank((N // 64, 64)), EDGES),
    "transpose": Described(accy.transpose, blank((4096, 4096))),
    "transposed rows": Described(accy.transpose, blank((512, 512, 64)), (1, 0, 2)),
    "sort": Described(accy.sort, blank(N)),
    "argsort": Described(accy.argsort, blank(N)),
    "compress": Described(accy.compress, blank(N, bool), blank(N)),
    **whole_programs(),
}

COMPUTE, ffi = vk.VK_SHADER_STAGE_COMPUTE_BIT, vk.ffi
KEEP_STATISTICS_AND_ASSEMBLY = 0x40 | 0x80


def open_device():
    application = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 2, 0))
    instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
    wanted = vk.VkDeviceCreateInfo(
        pNext=vk.VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR(pipelineExecutableInfo=1),
        pQueueCreateInfos=[vk.VkDeviceQueueCreateInfo(queueFamilyIndex=0, pQueuePriorities=[1.0])],
        ppEnabledExtensionNames=["VK_KHR_pipeline_executable_properties"],
    )
    return vk.vkCreateDevice(vk.vkEnumeratePhysicalDevices(instance)[0], wanted, None)


def pipeline_of(device, kernel):
    code = with_float_controls(compiler.spirv(kernel), gpu.features)
    storage = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
    slots = [vk.VkDescriptorSetLayoutBinding(k, storage, 1, COMPUTE) for k in range(16)]
    info = vk.VkDescriptorSetLayoutCreateInfo(pBindings=slots)
    info = vk.VkPipelineLayoutCreateInfo(
        pSetLayouts=[vk.vkCreateDescriptorSetLayout(device, info, None)],
        pPushConstantRanges=[vk.VkPushConstantRange(COMPUTE, 0, 128)],
    )
    layout = vk.vkCreatePipelineLayout(device, info, None)
    info = vk.VkShaderModuleCreateInfo(codeSize=len(code), pCode=code)
    module = vk.vkCreateShaderModule(device, info, None)
    stage = vk.VkPipelineShaderStageCreateInfo(stage=COMPUTE, module=module, pName="main")
    info = vk.VkComputePipelineCreateInfo(
        flags=KEEP_STATISTICS_AND_ASSEMBLY, stage=stage, layout=layout
    )
    return vk.vkCreateComputePipelines(device, vk.VK_NULL_HANDLE, 1, [info], None)[0]


def ask(device, pipeline, what, records):
    """Fills as many of the records as the driver has, and returns those."""
    name, count = f"vkGetPipelineExecutable{what}sKHR", ffi.new("uint32_t*", len(records))
    function = ffi.cast(f"PFN_{name}", vk.lib.vkGetDeviceProcAddr(device, name.encode()))
    info = vk.VkPipelineExecutableInfoKHR(pipeline=pipeline, executableIndex=0)
    assert function(device, ffi.addressof(info), count, records) == vk.VK_SUCCESS
    return list(records)[: count[0]]


def sizes(access, assembly):
    """The bytes of each such access by a lane, less the narrow ones. RDNA 3 renamed them."""
    found = re.findall(rf"\bbuffer_{access}_(?:dwordx?(\d?)|b(32|64|96|128))\b", assembly)
    return [int(bits) // 8 if bits else 4 * int(words or 1) for words, bits in found]


def figures(device, kernel):
    pipeline = pipeline_of(device, kernel)
    listed = ask(device, pipeline, "Statistic", ffi.new("VkPipelineExecutableStatisticKHR[32]"))
    statistics = {ffi.string(each.name).decode(): each.value.u64 for each in listed}
    forms = ffi.new("VkPipelineExecutableInternalRepresentationKHR[4]")
    texts = [ffi.new("char[]", 2**23) for _ in forms]
    for form, text in zip(forms, texts, strict=True):
        form.pData, form.dataSize = text, len(text)
    last = ask(device, pipeline, "InternalRepresentation", forms)[-1]
    assembly = ffi.string(ffi.cast("char*", last.pData)).decode()
    if sys.argv[2:]:
        print(assembly, file=sys.stderr)
    # The loads between one wait for memory and the next.
    loads = [sizes("load", part) for part in assembly.split("vmcnt(")]
    return {
        "entry": kernel.entry,
        "items": dict(kernel.constants).get("ITEMS"),
        "spills": sum(statistics[f"Spilled {k}GPRs"] for k in "SV") + statistics["Scratch size"],
        "registers": statistics["VGPRs"],
        "shared_bytes": statistics["LDS size"],
        "waves": statistics["Subgroups per SIMD"],
        "instructions": statistics["Instructions"],
        "bytes_in_flight": max(map(sum, loads)),
        "wide_loads": sizes("load", assembly).count(16),
        "wide_stores": sizes("store", assembly).count(16),
    }


gpu, device, report = find("vulkan", 0), open_device(), {}
for name in sys.argv[1:2] or CALLS:
    kernels = dict.fromkeys(stage.kernel for stage in CALLS[name].plan(gpu).stages)
    report[name] = [figures(device, kernel) for kernel in kernels]
print(json.dumps(report))
