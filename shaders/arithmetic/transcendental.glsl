// NumPy's float functions beyond basic arithmetic. Only kernels that call one include this file.

#include "arithmetic/basic.glsl"
#include "arithmetic/exponentials.glsl"
#include "arithmetic/remainders.glsl"
#include "arithmetic/roots.glsl"
