/* Preloaded, these take the place of the compiled source's hooks, to show what the calls cost. */
#define HOOKS(size) \
    void __tsan_read##size(void) {} \
    void __tsan_write##size(void) {} \
    void __tsan_unaligned_read##size(void) {} \
    void __tsan_unaligned_write##size(void) {}

HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
