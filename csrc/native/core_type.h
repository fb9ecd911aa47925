/* Which kind of core a CPU of an Intel hybrid is, for kernels that do not say. */
#pragma once

enum { HWC_E_CORE = 0x20, HWC_P_CORE = 0x40 };

/* Returns the type that CPUID gives, or 0 if it gives none. It fails if this process may not run on
 * that CPU. */
int hwc_core_type(int cpu);
int hwc_is_hybrid(void);
