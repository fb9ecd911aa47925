/* Loads a plugin as a QEMU with plugin API VERSION does, and tells it of a made-up run: STORES
 * stores by one instruction, and three execs of which one fails. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

enum { ID = 0x1234, STORES = 1000 };
typedef uint64_t word;
#define EIGHT word, word, word, word, word, word, word, word
#if VERSION < 7
#define TYPES(...) (word, __VA_ARGS__)
#define VALUES(...) (ID, __VA_ARGS__)
#else
#define TYPES(...) (__VA_ARGS__, void *)
#define VALUES(...) (__VA_ARGS__, NULL)
#endif

static void(*translated) TYPES(void *);
static void(*called) TYPES(unsigned, int64_t, EIGHT);
static void(*returned) TYPES(unsigned, int64_t, int64_t);
static void (*accessed)(unsigned, uint32_t, word, void *);
static void *access_data;
static word block = 1, variable;

void qemu_plugin_register_vcpu_tb_trans_cb(word id, void *callback) { translated = callback; }
void qemu_plugin_register_vcpu_syscall_cb(word id, void *callback) { called = callback; }
void qemu_plugin_register_vcpu_syscall_ret_cb(word id, void *callback) { returned = callback; }
void qemu_plugin_register_vcpu_mem_cb(void *step, void *callback, int flags, int kinds, void *data)
{
    accessed = callback, access_data = data;
}
size_t qemu_plugin_tb_n_insns(const word *given) { return *given; }
void *qemu_plugin_tb_get_insn(void *given, size_t index) { return given; }
word qemu_plugin_insn_vaddr(const void *step) { return (word)qemu_plugin_insn_vaddr; }
unsigned qemu_plugin_mem_size_shift(uint32_t info) { return 3; }
bool qemu_plugin_mem_is_store(uint32_t info) { return true; }

int main(int count, char **words)
{
    void *plugin = dlopen(words[2] + strlen("file="), RTLD_NOW);
    int claimed = *(int *)dlsym(plugin, "qemu_plugin_version");
    if (claimed > VERSION)
        fprintf(stderr, "this QEMU supports only up to version %d\n", VERSION);
    if (claimed != VERSION)
        return 1;
    ((int (*)(word))dlsym(plugin, "qemu_plugin_install"))(ID);
    translated VALUES(&block);
    for (int store = 0; store < STORES; store++)
        accessed(0, 1, (word)&variable, access_data);
    for (int exec = 0; exec < 3; exec++)
        called VALUES(0, SYS_execve, 0, 0, 0, 0, 0, 0, 0, 0);
    returned VALUES(0, SYS_execve, -2);
}
